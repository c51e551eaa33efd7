// Reading index arrays and masks of any type and layout, a bounded part at a time.
#pragma once

#include <tstore/view.hpp>

#include "mmap/base/function_ref.hpp"

namespace tstore {

/// How many indices are read at once.
inline constexpr std::int64_t index_window = 1 << 16;

[[noreturn]] void fail_index(std::int64_t index, std::size_t axis, std::int64_t extent);

/// Counts a negative index from the end. Throws InvalidIndex.
[[nodiscard]] inline std::int64_t position_on_axis(std::int64_t index, std::size_t axis, std::int64_t extent) {
  if (index < -extent || index >= extent) fail_index(index, axis, extent);
  return index < 0 ? index + extent : index;
}

/// The values of a small index array in C order, in place or in `buffer`. A huge unsigned one stays huge.
[[nodiscard]] std::span<const std::int64_t> load_indices(const View& indices, std::vector<std::int64_t>& buffer);

enum class Counting { from_start, from_end };
/// Throws InvalidIndex if any value is outside the axis. Returns from_end if any is negative.
Counting check_indices(const View& indices, std::size_t axis, std::int64_t extent);

[[nodiscard]] std::int64_t count_chosen(const View& mask);

/// Visits the positions of a mask's true elements in C order, as one column of coordinates per axis, and their number.
void for_each_chosen(const View& mask,
                     FunctionRef<void(std::span<const std::vector<std::int64_t>>, std::size_t)> visit);

}  // namespace tstore
