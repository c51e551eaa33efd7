// Removing what killed writers left behind.
#pragma once

#include "store/engine/engine.hpp"

namespace tstore {

/// Removes unlocked files that the index does not need, and frees the bytes past each unlocked segment's committed
/// end and past the index's. It writes nothing, so it works on a full disk.
void sweep(Engine& engine);

}  // namespace tstore
