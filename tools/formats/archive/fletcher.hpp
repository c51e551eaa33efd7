// HDF5's Fletcher-32 checksum, which Zarr has too.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Fletcher's two sums of big-endian words, modulo 65535, follow the data. Returns the size without them. Throws
/// DamagedFile.
[[nodiscard]] std::size_t check_fletcher32(Bytes in);

}  // namespace tstore::formats
