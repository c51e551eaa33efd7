// Going through a ragged tensor in windows that fit in memory, however its cells' lengths vary.
#pragma once

#include <tstore/ragged.hpp>

#include "tools/formats/base/region.hpp"

namespace tstore::formats {

/// What the lengths of some cells say.
struct CellSizes {
  std::int64_t missing = 0;
  std::int64_t values = 0;
  std::int64_t shortest = 0;
  std::int64_t longest = 0;
  /// The size of a value.
  std::int64_t value_bytes = 1;
};

[[nodiscard]] CellSizes measure_cells(const Ragged& tensor, const Region& region);
/// The size of each row of a box, in memory.
[[nodiscard]] std::vector<std::int64_t> row_sizes(const Ragged& tensor, const Region& region, const Box& box);
/// How many of the first rows fit in a window, one at least.
[[nodiscard]] std::int64_t rows_that_fit(std::span<const std::int64_t> sizes);
/// Visits the cells in C order. A window has about window_bytes at most, or one cell.
void for_each_cell_window(const Ragged& tensor, const Region& region,
                          FunctionRef<void(const Box&, const RaggedArray&)> visit);

}  // namespace tstore::formats
