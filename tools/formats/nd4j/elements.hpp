// Converting elements to and from what ND4J's streams hold. Its lossy codecs cast each value, and keep no scale.
#pragma once

#include <tstore/view.hpp>

#include "tools/formats/nd4j/wire.hpp"

namespace tstore::formats::nd4j {

/// Copies between views of one type and shape, writing each bool as 0 or 1. `stored` is contiguous.
void copy_plain(const View& elements, const View& stored);

[[nodiscard]] inline bool is_lossy(Codec codec) { return codec != Codec::noop && codec != Codec::gzip; }
/// Whether the lossy codecs take it.
[[nodiscard]] bool is_lossy_input(DType dtype);
/// The type of a lossy codec's payload, which is little-endian. For float8, uint8 holds the bits.
[[nodiscard]] DType payload_type(Codec codec);

// Both views have one axis, are contiguous and aligned, and have the same size.
void encode_lossy(Codec codec, const View& elements, const View& payload);
void decode_lossy(Codec codec, const View& payload, const View& elements);

}  // namespace tstore::formats::nd4j
