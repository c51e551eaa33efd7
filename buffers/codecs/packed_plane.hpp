// Byte planes as plain bits and tiers of short codes. They come within a few percent of Huffman's size on numbers,
// decode several times faster, and can be decoded in part. docs/format-payload.md gives the bytes.
#pragma once

#include <optional>

#include "buffers/codecs/packing_plan.hpp"
#include "buffers/kernels/bit_packing.hpp"

namespace tstore {

inline constexpr std::size_t max_plane_bytes = std::size_t{1} << 20;
/// Both functions overwrite up to this many bytes after the plane.
inline constexpr std::size_t plane_slack = 2 * kernels::pack_group;

/// Returns the size, or nothing if it does not fit. It may write anywhere in `packed`.
[[nodiscard]] std::optional<std::size_t> pack_plane(MutableBytes plane, const PackingPlan& plan, MutableBytes packed);

/// Reads a packed plane, and decodes its bytes from `first` up to `end`. The others may change. Throws Corrupt.
void unpack_plane(WireReader& in, MutableBytes plane, std::size_t first, std::size_t end);

}  // namespace tstore
