// What the commits since a draft began mean for it.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

using MovedChunks = std::map<Id, std::vector<std::string>>;

/// The draft's partly written chunks whose base a later commit changed. Check its reads first.
[[nodiscard]] MovedChunks chunks_to_merge(const Draft& draft, const index::Transaction& transaction, Generation newest);

}  // namespace tstore
