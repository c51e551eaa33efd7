// Loops spread over the process's thread pool.
#pragma once

#include <cstddef>

#include <cstdint>
#include "mmap/base/function_ref.hpp"

namespace tstore {

/// The cores that this process may run on, within its CPU quota and its limit on address space.
[[nodiscard]] unsigned available_threads();

/// Stands for the calling thread. Unlike its ID, no later thread gets the same.
[[nodiscard]] std::uint64_t thread_number();

/// Calls task(i) for each i below `count`, on the calling thread and on up to `threads` - 1 others. Returns when all
/// calls have. After an exception no new call starts, and the first one is rethrown.
void parallel_for(std::size_t count, unsigned threads, FunctionRef<void(std::size_t)> task);

}  // namespace tstore
