// Removing the objects that no version needs.
#pragma once

#include <tstore/remote.hpp>

namespace tstore {

/// As gc().
Traffic collect_garbage(const std::shared_ptr<ObjectStore>& objects, const GcOptions& options);

}  // namespace tstore
