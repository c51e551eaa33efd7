// Guarding a store that does not sync against what a reboot may have lost.
#pragma once

#include "store/runtime/connection.hpp"

namespace tstore {

/// Durably records that the store is being written during this boot. Does nothing if the store syncs.
void note_unsynced_use(Connection& connection);

/// If the store was last written unsynced during another boot, verifies all of it, once. Throws Corrupt.
void check_after_reboot(Connection& connection);

}  // namespace tstore
