// Copying a store that is in use.
#pragma once

#include "store/runtime/connection.hpp"

namespace tstore {

/// Throws Exists, or Corrupt at the first damage.
void back_up(Connection& connection, const Path& destination);

}  // namespace tstore
