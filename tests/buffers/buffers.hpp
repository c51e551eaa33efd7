// Shorthand for the tests of Buffer.
#pragma once

#include <functional>
#include <limits>
#include <tuple>
#include <utility>

#include <tstore/error.hpp>
#include <tstore/workspace.hpp>

namespace tstore::testing {

using Ints = std::vector<std::int32_t>;
using Calls = std::vector<std::function<void()>>;

inline constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

/// The int32 values 0, 1, ... on the heap.
[[nodiscard]] Buffer counting(std::int32_t size);
[[nodiscard]] Ints ints(const Buffer& buffer);

// Each way to use an int32 buffer of at least two elements. The calls refer to `buffer`.
[[nodiscard]] Calls reading_calls(const Buffer& buffer);
[[nodiscard]] Calls writing_calls(const Buffer& buffer);
[[nodiscard]] Calls all_calls(const Buffer& buffer);

}  // namespace tstore::testing
