// Opening a store in a folder.
#pragma once

#include "store/api/store_impl.hpp"

namespace tstore {

/// Survives a change of the working directory, and has no trailing slash.
[[nodiscard]] Path full_path(const Path& path);

/// Throws as Store::open does.
[[nodiscard]] std::shared_ptr<StoreImpl> open_impl(const Path& path, const OpenOptions& options);

}  // namespace tstore
