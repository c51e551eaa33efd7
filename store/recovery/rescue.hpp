// Backing up a store that may be damaged.
#pragma once

#include "store/runtime/connection.hpp"

namespace tstore {

/// As Store::backup.
void back_up_what_is_healthy(Connection& connection, const Path& destination, const ProgressCallback& progress);

/// The same for a store whose index is known to be damaged, which is rebuilt for the backup alone.
[[noreturn]] void back_up_rebuilt(const Folder& folder, const OpenOptions& options, const Path& destination,
                                  const ProgressCallback& progress);

}  // namespace tstore
