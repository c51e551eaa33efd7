#include "mmap/base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <condition_variable>
#include <thread>

#include "mmap/base/fork.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/base/signals.hpp"

namespace tstore {
namespace {

// Each thread takes address space for its stack and, in glibc, for a heap of its own.
constexpr std::uint64_t address_space_per_thread = 512 << 20;

struct Cores {
  Cores() {
    cpu_set_t allowed;
    const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    const std::uint64_t cores = known ? CPU_COUNT(&allowed) : std::thread::hardware_concurrency();
    const std::uint64_t room = address_space_limit().value_or(UINT64_MAX) / address_space_per_thread;
    count = std::max<unsigned>(1, std::min({cores, room, std::uint64_t{cpu_quota().value_or(cores)}}));
  }
  unsigned count;
};

/// As many threads as the system grants, which may be none. It is never destroyed, so they run until the process ends.
class Pool {
 public:
  void post(std::size_t count, const std::function<void()>& task) {
    std::call_once(started_, [&] { start(); });
    for (std::size_t i = 0; i < std::min(count, threads_); ++i) boost::asio::post(tasks_, task);
  }

 private:
  void start() {
    const SignalsBlocked blocked;
    try {
      for (; threads_ + 1 < available_threads(); ++threads_) std::thread([this] { tasks_.run(); }).detach();
    } catch (const std::system_error& error) {
      log(LogLevel::info, "working with {} threads, since another cannot start: {}", threads_ + 1, error.what());
    }
  }

  boost::asio::io_context tasks_;
  boost::asio::executor_work_guard<boost::asio::io_context::executor_type> never_idle_{tasks_.get_executor()};
  std::once_flag started_;
  std::size_t threads_ = 0;
};

/// One parallel_for. The caller waits only for helpers that have joined, so a busy or sleeping pool never delays it.
class Loop {
 public:
  Loop(std::size_t count, FunctionRef<void(std::size_t)> task) : count_(count), task_(task) {}

  void help() {
    {
      const std::lock_guard lock(mutex_);
      if (next_ >= count_) return;
      ++helpers_;
    }
    work();
    const std::lock_guard lock(mutex_);
    if (--helpers_ == 0) done_.notify_one();
  }

  void run() {
    work();
    std::unique_lock lock(mutex_);
    done_.wait(lock, [&] { return helpers_ == 0; });
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  void work() {
    try {
      for (std::size_t i = next_++; i < count_; i = next_++) task_(i);
    } catch (...) {
      next_ = count_;
      const std::lock_guard lock(mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }

  const std::size_t count_;
  const FunctionRef<void(std::size_t)> task_;
  std::atomic<std::size_t> next_{0};
  std::mutex mutex_;
  std::condition_variable done_;
  unsigned helpers_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

unsigned available_threads() { return process_wide<Cores>().count; }

std::uint64_t thread_number() {
  static std::atomic<std::uint64_t> threads{0};
  thread_local const std::uint64_t number = ++threads;
  return number;
}

void parallel_for(std::size_t count, unsigned threads, FunctionRef<void(std::size_t)> task) {
  const auto workers = std::min<std::size_t>({count, threads, available_threads()});
  if (workers <= 1) {
    for (std::size_t i = 0; i < count; ++i) task(i);
    return;
  }
  const auto loop = std::make_shared<Loop>(count, task);
  process_wide<Pool>().post(workers - 1, [loop] { loop->help(); });
  loop->run();
}

}  // namespace tstore
