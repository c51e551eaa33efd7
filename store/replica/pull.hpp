// Making a store equal to a remote, with a commit for each version.
#pragma once

#include <tstore/remote.hpp>
#include "store/replica/remote.hpp"
#include "store/runtime/connection.hpp"

namespace tstore {

/// Nobody sees a store that `is_being_built`, so it is committed in steps, which a later try keeps.
void pull_into(Connection& connection, const Remote& remote, const PullOptions& options, bool is_being_built);

}  // namespace tstore
