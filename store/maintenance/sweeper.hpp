// Removing what killed writers left behind. Call with no lock held.
#pragma once

#include "index/transaction.hpp"
#include "store/runtime/connection.hpp"

namespace tstore {

/// Removes unlocked files that the index does not need, and frees the bytes past the committed end of the others. It
/// adds nothing, so it works on a full disk. If the index does not add up, it throws Corrupt and touches nothing.
void sweep(Connection& connection);

/// sweep(), if a writer may have left something behind, or the store has so few files that it costs nothing.
void sweep_if_needed(Connection& connection);

/// Whether a file that the index needs has bytes past its committed end.
[[nodiscard]] bool has_tail(const index::Transaction& transaction, DataFile kind, Id id, const FileStatus& file);

}  // namespace tstore
