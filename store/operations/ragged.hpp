// Text, bytes and ragged rows. `tensor` is the one that has the name, and holds the spans.
#pragma once

#include <tstore/ragged_array.hpp>

#include "store/commit/draft.hpp"

namespace tstore {

/// Throws Corrupt.
[[nodiscard]] DescriptorPointer values_of(GenerationReader& reader, const Descriptor& tensor);
/// Of any tensor, as users see it.
[[nodiscard]] TensorInfo info_of(GenerationReader& reader, const Descriptor& tensor);

[[nodiscard]] RaggedArray read_cells(GenerationReader& reader, const Descriptor& tensor, const Selection& selection);
[[nodiscard]] View read_lengths(GenerationReader& reader, const Descriptor& tensor, const Selection& selection);

/// Throws InvalidArgument or InvalidType unless a tensor of that type, with values of that shape, can take the cells.
void check_cells(const RaggedArray& cells, DType cell_type, const Shape& inner, Cast cast);
void write_cells(Draft& draft, const Descriptor& tensor, const Selection& selection, const RaggedArray& cells,
                 Cast cast);
/// Returns the first new row.
std::int64_t append_cells(Draft& draft, const Descriptor& tensor, const RaggedArray& cells, Cast cast);
/// `shape` is as users see it.
void resize_cells(Draft& draft, const Descriptor& tensor, const Shape& shape);

/// The least box of cells that has all those with values in each of `damaged`, which are boxes of the values.
[[nodiscard]] std::vector<Box> cells_with_values_in(GenerationReader& reader, const Descriptor& tensor,
                                                    std::span<const Box> damaged);

}  // namespace tstore
