// Making the next generation equal to a tagged one.
#pragma once

#include "store/commit/draft.hpp"
#include "store/commit/generation_writer.hpp"

namespace tstore {

/// Chunks are shared with the tag, and not copied. Throws Unsupported, Exists or Conflict.
void restore(GenerationWriter& writer, const Restoring& restoring);

}  // namespace tstore
