// Writing a group of Zarr version 3.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats::zarr {

/// Throws Unsupported, before it makes anything, for names that Zarr cannot hold or keep apart.
[[nodiscard]] std::unique_ptr<Writer> create_group(const Path& path, const Contents& contents);

}  // namespace tstore::formats::zarr
