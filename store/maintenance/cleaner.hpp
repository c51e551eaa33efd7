// Moving the live records out of mostly dead segments, so that the segments can go. Call with no lock held.
#pragma once

#include "store/disk/patience.hpp"
#include "store/runtime/shared_store.hpp"

namespace tstore {

/// Cleans the emptiest segments while the store has too much dead space. Past the first segment, it copies no more
/// than a few times `turnover_bytes`.
void clean_as_needed(SharedStore& store, const Patience& patience, std::uint64_t turnover_bytes);

/// Cleans every segment that has dead space to speak of, and joins small ones. Skips those that writers have.
void clean_everything(SharedStore& store, const Patience& patience, const ProgressCallback& progress);

}  // namespace tstore
