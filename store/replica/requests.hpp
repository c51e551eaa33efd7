// Threads for requests. They mostly wait, so the pool, with one thread per core, would be too few.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tstore {

/// For one calling thread, and one call. Destroying it cancels what has not finished.
class Requests {
 public:
  using Task = std::function<void(std::stop_token)>;
  Requests(unsigned concurrency, std::function<void()> check_interrupt);
  ~Requests();
  Requests(const Requests&) = delete;
  Requests& operator=(const Requests&) = delete;

  void start(Task task);
  /// Until at most so many are unfinished. Throws what a task, or check_interrupt, threw.
  void wait(std::size_t unfinished = 0);

 private:
  void work();

  const unsigned concurrency_;
  const std::function<void()> check_interrupt_;
  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::condition_variable finished_;
  std::deque<Task> queue_;
  std::size_t unfinished_ = 0;
  std::exception_ptr failure_;
  std::vector<std::jthread> threads_;
};

}  // namespace tstore
