// Writing tensors as an HDF5 file that needs no filter to read.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats::hdf5 {

/// Throws Unsupported, before it makes the file, for names that HDF5 would change or merge.
[[nodiscard]] std::unique_ptr<Writer> create_writer(const Path& path, const Contents& contents);

}  // namespace tstore::formats::hdf5
