// Cutting a shape into boxes of bounded size.
#pragma once

#include <tstore/shape.hpp>

#include "mmap/base/function_ref.hpp"

namespace tstore {

[[nodiscard]] constexpr std::int64_t divide_up(std::int64_t value, std::int64_t divisor) {
  return value / divisor + (value % divisor > 0 ? 1 : 0);
}

/// Steps to the next position in C order. Returns false after the last.
bool advance(Shape& position, const Shape& extents);

/// The largest block of whole `unit`s, at least one, with at most `max_elements`. It fills the last axes first.
[[nodiscard]] Shape block_shape(const Shape& shape, const Shape& unit, std::int64_t max_elements);

/// The cell at `position` of a grid of `block`s, cut off at the edges of `shape`.
[[nodiscard]] Box grid_cell(const Shape& shape, const Shape& block, const Shape& position);

/// Visits, in order, boxes that are each a run of at most `max_elements` consecutive elements in C order.
void for_each_run(const Shape& shape, std::int64_t max_elements, FunctionRef<void(const Box&)> visit);

}  // namespace tstore
