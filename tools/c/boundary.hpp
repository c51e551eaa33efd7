// What surrounds each call from C: its exceptions become a status and a message.
#pragma once

#include <tstore/error.hpp>

#include "mmap/base/function_ref.hpp"

namespace tstore::c {

/// Becomes TSTORE_TIMEOUT.
struct TimedOut : Error {
  using Error::Error;
};

/// Runs `work` in the default floating-point environment with cancellation put off, and returns its status.
int guarded(FunctionRef<void()> work) noexcept;

}  // namespace tstore::c
