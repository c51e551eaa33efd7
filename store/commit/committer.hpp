// The commit protocol. Callers hold the draft's length locks, and may hold the commit lock.
#pragma once

#include "store/commit/draft.hpp"
#include "store/maintenance/upkeep.hpp"

namespace tstore {

/// After this many lost races a writer keeps the commit lock while it catches up, so that it cannot starve.
inline constexpr int tries_without_lock = 3;

/// Makes the draft the next generation, merging its partly written chunks with commits made meanwhile.
/// Throws Conflict. Either way the draft is spent.
[[nodiscard]] CommitSummary commit(Draft& draft);

/// Commits, and then lets `release` drop the draft and every lock, since housekeeping must hold none.
Generation commit_and_maintain(Connection& connection, Draft& draft, FunctionRef<void()> release);

/// Moves the draft onto the newest generation. Throws Conflict if that changes anything that it has read.
void rebase(Draft& draft);

}  // namespace tstore
