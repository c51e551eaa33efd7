// Accounting for a store's disk space.
#pragma once

#include <tstore/reports.hpp>

#include "store/runtime/connection.hpp"

namespace tstore {

/// Takes time in proportion to the number of chunks.
[[nodiscard]] Usage measure_usage(Connection& connection);

}  // namespace tstore
