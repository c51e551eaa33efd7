// Checking a whole store, beside readers and writers.
#pragma once

#include <tstore/reports.hpp>

#include "store/runtime/connection.hpp"

namespace tstore {

/// Checks the index, and all data of the newest generation and of every tag.
[[nodiscard]] std::vector<Damage> verify(Connection& connection, const ProgressCallback& progress = {});

/// Whether all is well with the index. It reads no data.
[[nodiscard]] bool is_index_sound(Connection& connection);

}  // namespace tstore
