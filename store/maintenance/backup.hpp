// Copying a store that is in use.
#pragma once

#include "store/engine/context.hpp"

namespace tstore {

/// Copies the index as of one commit, then the files that the copy needs. Throws Exists, or Corrupt if one is cut.
void back_up(Context& context, const Path& destination);

}  // namespace tstore
