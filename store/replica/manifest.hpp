// What one version at a remote holds, and the maps that say where its chunks are. Both are parsed as foreign bytes.
#pragma once

#include "store/replica/extent.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {

inline constexpr std::size_t max_map_chunks = 4096;

struct MapEntry {
  /// A chunk's key without the tensor's ID.
  std::string place;
  Extent payload;
};
/// A run of one tensor's written chunks, in order.
using ChunkMap = std::vector<MapEntry>;

struct MapReference {
  std::string first_place;
  Extent extent;
  bool operator==(const MapReference&) const = default;
};

/// A tensor, or one of the two parts of a ragged one.
struct ManifestEntry {
  /// Always chunked. Its ID follows from its name, and its stored bytes are those of its payloads.
  Descriptor tensor;
  /// If so it is constant, has its checksum, and is cut into plain runs of elements.
  bool was_mapped = false;
  Attributes attrs;
  std::vector<MapReference> maps;
};

struct Manifest {
  /// Throws Corrupt, or Unsupported for a type from a later version.
  [[nodiscard]] static Manifest decode(std::string_view bytes, Generation generation);
  [[nodiscard]] std::string encode() const;
  /// Null if there is none.
  [[nodiscard]] const ManifestEntry* find(std::string_view name) const;

  Attributes attrs;
  std::map<std::string, ManifestEntry, std::less<>> entries;
};

[[nodiscard]] std::string encode_map(const ChunkMap& map);
/// Throws Corrupt.
[[nodiscard]] ChunkMap decode_map(Bytes bytes);
/// Throws Corrupt unless it can be the entry's nth map.
void check_map(const ChunkMap& map, const ManifestEntry& entry, std::size_t n);

[[nodiscard]] std::string_view place_in(std::string_view chunk_key);
[[nodiscard]] std::uint64_t checksum_of(const Attributes& attrs);

}  // namespace tstore
