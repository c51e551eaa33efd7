// Publishing a draft, in one index write with those that other threads have ready.
#pragma once

#include "store/commit/draft.hpp"
#include "store/maintenance/upkeep.hpp"

namespace tstore {

/// Takes the commit lock. Returns nothing, and has changed nothing, if the draft must catch up first.
[[nodiscard]] std::optional<CommitSummary> try_publish(Draft& draft);

}  // namespace tstore
