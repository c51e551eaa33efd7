// Reading everything that is stored, to find damage.
#pragma once

#include <tstore/reports.hpp>

#include "store/runtime/connection.hpp"

namespace tstore {

/// Covers the newest generation and every tag.
[[nodiscard]] std::vector<Damage> verify(Connection& connection);

}  // namespace tstore
