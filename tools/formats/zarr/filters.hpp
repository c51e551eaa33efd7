// Undoing numcodecs' filters, which rearrange or convert a chunk's elements.
#pragma once

#include "tools/formats/zarr/codecs.hpp"

namespace tstore::formats::zarr {

/// Throws DamagedFile, or TooLong for a result of more than `capacity` bytes.
[[nodiscard]] Blob unfilter(const Codec& codec, Bytes from, std::uint64_t capacity);

}  // namespace tstore::formats::zarr
