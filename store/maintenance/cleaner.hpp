// Moving the live records out of mostly dead segments, so that the segments can go.
#pragma once

#include "store/engine/engine.hpp"

namespace tstore {

/// Cleans the emptiest segments while the store has too much dead space. Past the first segment, it copies no more
/// than a few times `turnover_bytes`.
void clean_as_needed(Engine& engine, std::uint64_t turnover_bytes);

/// Cleans every segment that has dead space to speak of, and joins small ones. Skips those that writers have.
void clean_everything(Engine& engine, FunctionRef<void()> between_steps);

}  // namespace tstore
