// Zarr's codecs from bytes to bytes: compressors, checksums and filters.
#pragma once

#include "buffers/view/copy.hpp"
#include "tools/formats/zarr/blob.hpp"

namespace tstore::formats::zarr {

/// The most that one chunk may take once decoded. Blosc can hold no more.
inline constexpr std::uint64_t max_chunk_bytes = std::uint64_t{2} << 30;

/// A compressor has more to give than there is room for.
struct TooLong : DamagedFile {
  using DamagedFile::DamagedFile;
};

struct Codec {
  enum class Kind {
    blosc,
    zstd,
    gzip,
    zlib,
    lz4,
    bz2,
    lzma,
    crc32c,
    crc32,
    adler32,
    fletcher32,
    shuffle,
    packbits,
    delta,
    astype,
    scale_offset
  };
  Kind kind;
  /// Of a checksum: whether it comes before the data.
  bool leads = false;
  /// Of shuffle: the size of an element.
  std::size_t width = 1;
  /// Of a filter of numbers: their types before and after it.
  Encoding plain{DType::uint8};
  Encoding encoded{DType::uint8};
  double scale = 1;
  double offset = 0;

  [[nodiscard]] bool compresses() const { return kind <= Kind::lzma; }
  [[nodiscard]] bool is_checksum() const { return kind >= Kind::crc32c && kind <= Kind::fletcher32; }
};
/// In the order in which a writer applies them.
using Codecs = std::vector<Codec>;

[[nodiscard]] bool blosc_has(const std::string& compressor);
/// The most that `size` bytes take once encoded. Exact if no codec compresses.
[[nodiscard]] std::uint64_t encoded_bound(std::span<const Codec> codecs, std::uint64_t size);
/// Undoes the codecs, with two buffers at a time. Throws DamagedFile, or TooLong if a compressor gives more than a
/// result of `capacity` bytes accounts for.
[[nodiscard]] Blob decode(std::span<const Codec> codecs, Blob encoded, std::uint64_t capacity);

/// The same for a chunk whose size is not known beforehand.
[[nodiscard]] Blob decode_any_size(std::span<const Codec> codecs, const Blob& encoded);

[[nodiscard]] std::uint32_t crc32c_of(Bytes data);

}  // namespace tstore::formats::zarr
