// Keeping the journal able to rebuild the index. Call with no lock held.
#pragma once

#include "store/runtime/connection.hpp"

namespace tstore {

/// Takes a checkpoint if the newest log lacks one, unless someone else is at it or the last try failed just now.
void checkpoint_if_due(SharedStore& store, FunctionRef<void()> check_interrupt);

/// Reads all of the journal, and starts it anew unless it is whole. A store of format 1 has none, and is left so.
void mend_journal(Connection& connection);

}  // namespace tstore
