// Waiting for a lock that another process holds.
#pragma once

#include <chrono>
#include <functional>

#include "mmap/base/function_ref.hpp"

namespace tstore {

/// The kernel's own wait has no timeout, and a lock's holder may be stopped for good, so this polls.
struct Patience {
  /// Returns false once `attempt` has failed for the whole timeout while `progress` stayed the same.
  [[nodiscard]] bool wait_until(FunctionRef<bool()> attempt, FunctionRef<std::uint64_t()> progress) const;
  [[nodiscard]] bool wait_until(FunctionRef<bool()> attempt) const;

  /// However short it is, the holder gets a second, so that ordinary commits never fail each other.
  std::chrono::milliseconds timeout{30'000};
  /// Runs between attempts if it is set, and may throw.
  std::function<void()> check_interrupt;
};

/// Between half of `longest` and all of it, so that rivals fall out of step.
[[nodiscard]] std::chrono::nanoseconds jittered(std::chrono::nanoseconds longest);

}  // namespace tstore
