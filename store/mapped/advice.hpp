// Paging advice from the plan, for mapped tensors that are not in memory.
#pragma once

#include "store/mapped/mapped_file.hpp"

namespace tstore {

/// For one run of a few pages. Asks for them if they seem to be on disk.
void advise_small_read(const Mapping& mapping, Bytes run);

/// Visits `piece` in windows of bounded size. Where a window's pages are on disk, it has asked for them first.
void for_each_advised_window(const MappedElements& mapped, const Piece& piece, std::size_t item_size,
                             FunctionRef<void(const Piece&)> visit);

}  // namespace tstore
