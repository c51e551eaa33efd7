// Real child processes for tests.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <functional>
#include <memory>

namespace tstore::testing {

/// Runs `work` in a forked process, which is killed after two minutes, or when this is destroyed.
class Child {
 public:
  explicit Child(const std::function<void()>& work);
  ~Child();
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  enum class End { succeeded, failed, killed, crashed };
  /// `failed` if the work threw, `killed` after SIGKILL, `crashed` after any other signal.
  End wait();
  End kill();

 private:
  pid_t pid_;
};

/// Whether all of `count` children succeeded. They start together, and each is given its number.
[[nodiscard]] bool run_children(int count, const std::function<void(int)>& work);

/// For checks in a child, where the test framework does not report.
void expect(bool condition, const char* what);

/// Kills this process just before a later call of the file interface.
void die_at_call(int calls_before);

/// From here on permissions bind this process, even if it is root.
void drop_privileges();

/// A number that forked processes share.
[[nodiscard]] std::shared_ptr<std::atomic<std::int64_t>> shared_counter();
/// Waits until the counter is at least `value`. Throws after 30 seconds.
void wait_for(const std::atomic<std::int64_t>& counter, std::int64_t value);

}  // namespace tstore::testing
