// Making a store in a folder that the user has made for it.
#pragma once

#include "mmap/base/function_ref.hpp"
#include "mmap/file.hpp"

namespace tstore::formats {

/// Calls `change` with the path at which to open or create the store, so that an empty folder stays empty if it throws.
///
/// Deleting a failed store could take another process's commits with it. So the store is built in a twin beside the
/// folder, which replaces it only if it is still empty; otherwise `change` runs again, on `store`. A folder that no
/// twin can stand in for, such as a mount point, is used directly.
void sparing_empty_folder(const Path& store, FunctionRef<void(const Path&)> change);

}  // namespace tstore::formats
