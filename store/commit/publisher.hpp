// Writing a draft into the index as the next generation, under the commit lock that an IndexWrite holds.
#pragma once

#include "store/commit/draft.hpp"
#include "store/generations/index_write.hpp"
#include "store/maintenance/upkeep.hpp"

namespace tstore {

/// A bound on what publishing the draft adds to the index.
[[nodiscard]] std::uint64_t index_bytes_of(const Draft& draft);

/// Only the first draft of an index write may reclaim, since readers have not yet seen the generations that it makes.
enum class Reclaiming { first, never };

/// The draft must agree with the newest generation. Throws Exists or NotFound for a tag. The caller commits.
[[nodiscard]] CommitSummary publish_draft(IndexWrite& write, const Draft& draft, Reclaiming reclaiming);

/// Deletes the tensors that are not persistent and have no holder, as every commit does. Commits only if there are any.
void commit_removal_of_abandoned(Connection& connection);

}  // namespace tstore
