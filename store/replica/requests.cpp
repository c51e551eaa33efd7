#include "store/replica/requests.hpp"

#include <utility>

#include "mmap/base/signals.hpp"

namespace tstore {

Requests::Requests(unsigned concurrency, std::function<void()> check_interrupt)
    : concurrency_(concurrency), check_interrupt_(std::move(check_interrupt)) {}

Requests::~Requests() { stop_.request_stop(); }

void Requests::start(Task task) {
  std::unique_lock guard(mutex_);
  queue_.push_back(std::move(task));
  const std::size_t wanted = std::min<std::size_t>(++unfinished_, concurrency_);
  guard.unlock();
  queued_.notify_one();
  if (threads_.size() >= wanted) return;
  const SignalsBlocked blocked;
  threads_.emplace_back([this] { work(); });
}

void Requests::wait(std::size_t unfinished) {
  constexpr std::chrono::milliseconds between_checks{50};
  std::unique_lock guard(mutex_);
  while (!finished_.wait_for(guard, between_checks, [&] { return failure_ || unfinished_ <= unfinished; })) {
    guard.unlock();
    if (check_interrupt_) check_interrupt_();
    guard.lock();
  }
  if (failure_) std::rethrow_exception(failure_);
}

void Requests::work() {
  std::unique_lock guard(mutex_);
  while (queued_.wait(guard, stop_.get_token(), [&] { return !queue_.empty(); }) && !stop_.stop_requested()) {
    Task task = std::move(queue_.front());
    queue_.pop_front();
    guard.unlock();
    std::exception_ptr failure;
    try {
      std::exchange(task, nullptr)(stop_.get_token());
    } catch (...) {
      failure = std::current_exception();
    }
    guard.lock();
    if (!failure_) failure_ = failure;
    --unfinished_;
    finished_.notify_one();
  }
}

}  // namespace tstore
