// Reading an array that lies in a file with any strides.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Fills `window` from a file in which its first element is at `offset`, with `strides` in bytes and of any sign. The
/// axes come in order of falling stride. Throws DamagedFile if the file ends too soon.
void read_strided(const File& file, std::int64_t offset, const Shape& strides, std::endian byte_order,
                  const View& window);

}  // namespace tstore::formats
