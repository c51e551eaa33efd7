// Work that goes on after the call that caused it has returned.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <thread>

#include "mmap/base/function_ref.hpp"

namespace tstore {

/// Runs jobs in order, on a thread that exists only while there are any. Thread-safe.
class Background {
 public:
  Background() = default;
  /// Waits for the jobs.
  ~Background();
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  /// `job` must not throw. If no thread can start, it runs now.
  void start(std::function<void()> job);
  /// What `check_interrupt` throws ends the wait, and not the jobs.
  void wait(FunctionRef<void()> check_interrupt);
  /// Waits only if the calling thread started one of the jobs.
  void wait_for_own(FunctionRef<void()> check_interrupt);
  /// Makes is_cancelled() true until the next start().
  void cancel() { cancelled_ = true; }
  [[nodiscard]] bool is_cancelled() const { return cancelled_; }

 private:
  struct Job {
    std::function<void()> run;
    std::thread::id starter;
  };

  void run_jobs();
  void wait_while(FunctionRef<bool()> busy, FunctionRef<void()> check_interrupt);

  std::mutex mutex_;
  std::condition_variable job_ended_;
  /// The first is running.
  std::deque<Job> jobs_;
  std::thread thread_;
  std::atomic<bool> cancelled_{false};
};

}  // namespace tstore
