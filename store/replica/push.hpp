// Making a remote equal to a store, with one conditional write at the end.
#pragma once

#include <tstore/remote.hpp>
#include "store/runtime/connection.hpp"

namespace tstore {

/// As Store::push.
Traffic push_store(Connection& connection, const std::shared_ptr<ObjectStore>& objects, const PushOptions& options);

}  // namespace tstore
