// The bytes of chunks and shards, wherever they are held.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats::zarr {

/// A larger buffer is a mapped temporary file, whose pages the system can take back.
inline constexpr std::size_t max_private_blob_bytes = 16 << 20;

/// Bytes, and what keeps them alive.
struct Blob {
  Bytes bytes;
  std::shared_ptr<const void> owner;
  bool is_mapped = false;

  /// `fill` gets `capacity` bytes that are not initialized, and returns how many it used.
  [[nodiscard]] static Blob make(std::size_t capacity, FunctionRef<std::size_t(MutableBytes)> fill);
  /// The same in a temporary file, whatever the size. `capacity` is not 0.
  [[nodiscard]] static Blob make_mapped(std::size_t capacity, FunctionRef<std::size_t(MutableBytes)> fill);
};

/// The encoded bytes of a chunk or shard: a range of a file or, without one, of memory.
struct Stored {
  std::shared_ptr<const File> file;
  Blob memory;
  ByteRange range;

  [[nodiscard]] static Stored in_memory(const Blob& blob) { return {nullptr, blob, {0, blob.bytes.size()}}; }
  /// Throws DamagedFile unless `part`, which counts from the start of these bytes, lies within them.
  [[nodiscard]] Stored slice(ByteRange part) const;
  [[nodiscard]] Blob read() const;
};

}  // namespace tstore::formats::zarr
