// The housekeeping that writers do around their own commits, so that no user has to.
#pragma once

#include "store/runtime/connection.hpp"

namespace tstore {

/// What a commit did, as far as upkeep cares.
struct CommitSummary {
  Generation generation = 0;
  bool changed = false;
  /// It deleted a tensor or a tag.
  bool removed_tensor_or_tag = false;
  std::uint64_t retired_bytes = 0;
  /// Written, or freed from earlier commits.
  std::uint64_t turnover_bytes = 0;
};

// The caller of each is WriterMarks::AtWork.

/// Before a write: notes that an unsynced store is in use, waits for the space that this thread has given up, and now
/// and then removes what killed writers left behind. Throws Corrupt if it finds that the index does not add up.
void prepare_to_write(Connection& connection);

/// After a commit, with no lock held. The commit stands, so failures are only logged and nothing can cancel this. For a
/// caller who listens for interrupts, what would take long therefore goes on in the background.
void maintain_after(Connection& connection, const CommitSummary& summary) noexcept;
/// Waits for that. An interrupt stops it instead, and leaves the rest to later commits.
void finish_upkeep(Connection& connection);

/// After a commit whose outcome is unknown, with no lock held: gives back its space if the index does not have it.
void maintain_after_failure(Connection& connection) noexcept;

/// All of the housekeeping, to the end.
void compact(Connection& connection, const ProgressCallback& progress);

}  // namespace tstore
