// Checks that the index adds up. Damage can hide an entry, and what seems unused is then not.
#pragma once

#include "index/versions.hpp"
#include "store/runtime/shared_store.hpp"

namespace tstore {

// These throw Corrupt. Each needs a transaction that sees one commit throughout.

/// The entries of `segments` must be all there, and give the header's sums.
void audit_segments(const index::Transaction& transaction, const index::Header& header);
/// The table's pages must show all its entries. Where that takes long to count, one count serves for a while.
void audit_count(SharedStore& store, const index::Transaction& transaction, index::Table table);

/// No file may have an ID that the index has yet to give out. List the files before reading `header`.
void audit_file(const Folder& folder, DataFile kind, Id id, const index::Header& header);

}  // namespace tstore
