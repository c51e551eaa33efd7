// The header of a .npy file, which is also that of each array in a .npz archive.
#pragma once

#include "tools/formats/base/byte_source.hpp"

namespace tstore::formats {

struct NpyHeader {
  Member array;
  std::endian byte_order = std::endian::little;
};

/// Leaves `source` at the first element. Throws DamagedFile, or Unsupported past a limit.
[[nodiscard]] NpyHeader read_npy_header(ByteSource& source);
/// Throws DamagedFile unless the elements take exactly the bytes `found` after the header.
void check_npy_size(const Member& array, std::uint64_t found);
/// For little-endian elements in C order.
[[nodiscard]] std::string npy_header(const Member& array);

}  // namespace tstore::formats
