// NumPy's indexing, written as plainly as possible: which element lands where in the result.
#pragma once

#include <tstore/selection.hpp>

namespace tstore::testing {

struct Picked {
  Shape shape;
  /// For each element of the result in C order, its flat position in the array.
  std::vector<std::int64_t> positions;
};

/// The selection must be valid.
[[nodiscard]] Picked pick(const Shape& shape, const Selection& selection);

/// The positions of all elements of `shape`, in C order.
[[nodiscard]] std::vector<std::vector<std::int64_t>> all_positions(const Shape& shape);

}  // namespace tstore::testing
