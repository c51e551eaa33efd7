// Which columns an Update fills.
#pragma once

#include <tstore/training_stats.hpp>

#include "tools/formats/dl4j/table.hpp"

namespace tstore::formats {

/// Adds one row, ordered by time and iteration. Throws DamagedFile if the parts of the message contradict each other.
void add_update_row(Table& table, const dl4j::UpdateDecoder& update);

}  // namespace tstore::formats
