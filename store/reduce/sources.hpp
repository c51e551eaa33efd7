// The blocks of a tensor's selection, and of an array that is in no store.
#pragma once

#include <tstore/reduce.hpp>

#include "store/generations/generation_reader.hpp"
#include "store/reduce/block_source.hpp"

namespace tstore {

/// For a selection with no index arrays. It hands over elements where they are decoded or mapped. It borrows all three.
[[nodiscard]] std::unique_ptr<BlockSource> source_in_place(GenerationReader& reader, const Descriptor& tensor,
                                                           const Resolved& selection);
/// Calls `read` on the calling thread.
[[nodiscard]] std::unique_ptr<BlockSource> source_by_reading(DType dtype, BlockGrid grid,
                                                             std::function<View(const Box&)> read);
/// Borrows the array. Throws InvalidArgument.
[[nodiscard]] std::unique_ptr<BlockSource> source_of(const BlockArray& array);

}  // namespace tstore
