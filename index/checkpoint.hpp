// Dumping the index, so that the journal's older logs can go.
#pragma once

#include "index/database.hpp"

namespace tstore::index {

/// Whether the newest log has none yet.
[[nodiscard]] bool needs_checkpoint(Database& database);
/// Runs beside writers, and holds none up. The caller lets only one run at a time.
void take_checkpoint(Database& database, FunctionRef<void()> check_interrupt);
/// Starts the journal of an index that nobody else can reach yet.
void start_journal(Database& database);

}  // namespace tstore::index
