#include "store/runtime/background.hpp"

#include <algorithm>

#include "mmap/base/signals.hpp"

namespace tstore {
namespace {

constexpr std::chrono::milliseconds check_interval{20};

}  // namespace

Background::~Background() {
  if (thread_.joinable()) thread_.join();
}

void Background::start(std::function<void()> job) {
  std::unique_lock guard(mutex_);
  cancelled_ = false;
  try {
    if (jobs_.empty()) {
      if (thread_.joinable()) thread_.join();
      const SignalsBlocked blocked;
      thread_ = std::thread([this] { run_jobs(); });
    }
  } catch (const std::system_error&) {
    guard.unlock();
    return job();
  }
  jobs_.push_back({std::move(job), std::this_thread::get_id()});
}

void Background::run_jobs() {
  for (std::unique_lock guard(mutex_); !jobs_.empty(); job_ended_.notify_all()) {
    const std::function<void()> job = std::move(jobs_.front().run);
    guard.unlock();
    job();
    guard.lock();
    jobs_.pop_front();
  }
}

void Background::wait(FunctionRef<void()> check_interrupt) {
  wait_while([&] { return !jobs_.empty(); }, check_interrupt);
}

void Background::wait_for_own(FunctionRef<void()> check_interrupt) {
  wait_while([&] { return std::ranges::count(jobs_, std::this_thread::get_id(), &Job::starter) > 0; }, check_interrupt);
}

void Background::wait_while(FunctionRef<bool()> busy, FunctionRef<void()> check_interrupt) {
  for (std::unique_lock guard(mutex_); busy(); guard.lock()) {
    job_ended_.wait_until(guard, std::chrono::system_clock::now() + check_interval);
    guard.unlock();
    check_interrupt();
  }
}

}  // namespace tstore
