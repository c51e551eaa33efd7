// Single zstd frames, made and read with contexts that belong to the calling thread.
#pragma once

#include <optional>

#include "mmap/base/wire.hpp"

namespace tstore {

inline constexpr int min_zstd_level = -131072;
inline constexpr int max_zstd_level = 22;

/// Both return the frame's size, or nothing if it does not fit or is faulty. They may write anywhere in `frame`.
[[nodiscard]] std::optional<std::size_t> compress_frame(Bytes content, int level, MutableBytes frame);
/// Huffman coding with no search for matches: faster than level 1 both ways, and smaller where nothing repeats.
[[nodiscard]] std::optional<std::size_t> compress_frame_huffman(Bytes content, MutableBytes frame);

/// Throws Corrupt unless `frame` is one frame that fills `content` exactly.
void decompress_frame(Bytes frame, MutableBytes content);

}  // namespace tstore
