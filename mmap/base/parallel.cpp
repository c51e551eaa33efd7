#include "mmap/base/parallel.hpp"

#include <sched.h>

#include <algorithm>
#include <boost/asio/post.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <thread>

#include "mmap/base/fork.hpp"

namespace tstore {
namespace {

struct Cores {
  Cores() {
    cpu_set_t allowed;
    const bool known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
    count = std::max(1U, known ? static_cast<unsigned>(CPU_COUNT(&allowed)) : std::thread::hardware_concurrency());
  }
  unsigned count;
};

struct Pool {
  boost::asio::thread_pool threads{std::max(1U, available_threads() - 1)};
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

void parallel_for(std::size_t count, unsigned threads, FunctionRef<void(std::size_t)> task) {
  const auto workers = std::min<std::size_t>({count, threads, available_threads()});
  if (workers <= 1) {
    for (std::size_t i = 0; i < count; ++i) task(i);
    return;
  }
  const auto loop = std::make_shared<Loop>(count, task);
  for (std::size_t i = 1; i < workers; ++i) boost::asio::post(process_wide<Pool>().threads, [loop] { loop->help(); });
  loop->run();
}

}  // namespace tstore
