// The housekeeping that writers do around their own commits, so that no user has to.
#pragma once

#include "store/engine/context.hpp"

namespace tstore {

/// What a commit did, as far as upkeep cares.
struct Committed {
  Generation generation = 0;
  bool changed = false;
  /// It deleted a tensor or a tag.
  bool let_go = false;
  std::uint64_t retired_bytes = 0;
  /// Written, or freed from earlier commits.
  std::uint64_t turnover_bytes = 0;
};

/// Before a write: notes that an unsynced store is in use, and now and then removes what killed writers left behind.
void prepare_to_write(Context& context);

/// After a commit, with no lock held. The commit stands, so failures are only logged.
void tidy_after(Engine& engine, const Committed& committed) noexcept;
/// After a commit whose outcome is unknown, with no lock held: gives back its space if the index does not have it.
void tidy_after_failure(Context& context) noexcept;

/// All of the housekeeping, to the end.
void compact(Context& context);

}  // namespace tstore
