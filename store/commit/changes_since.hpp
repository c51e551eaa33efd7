// What the commits since a draft began mean for it.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

using MovedChunks = std::map<Id, std::vector<std::string>>;

/// Throws Conflict if a later commit changed anything that the draft read.
void check_reads(const Draft& draft, const index::Transaction& transaction, Generation newest);

/// The draft's partly written chunks whose base a later commit changed. Call after check_reads().
[[nodiscard]] MovedChunks chunks_to_merge(const Draft& draft, const index::Transaction& transaction, Generation newest);

}  // namespace tstore
