// Removing what killed writers left behind.
#pragma once

#include "store/engine/context.hpp"

namespace tstore {

/// Removes unlocked files that the index does not need, and frees the bytes past the committed end of the others. It
/// writes nothing, so it works on a full disk.
void sweep(Context& context);

}  // namespace tstore
