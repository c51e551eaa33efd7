// Bytes that are read front to back: a file, an entry of an archive, or what a decompressor gives.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Deflate cannot shrink data further than this, which bounds what a header may claim of compressed bytes.
inline constexpr std::uint64_t max_deflate_ratio = 1032;

class ByteSource {
 public:
  virtual ~ByteSource() = default;

  /// Fills `into`, or throws DamagedFile.
  void read(MutableBytes into);
  /// Fills as much of `into` as there are bytes for, and returns that size.
  [[nodiscard]] std::size_t read_up_to(MutableBytes into);
  /// Throws DamagedFile if bytes remain. A source that has a checksum has verified it once this returns.
  void expect_end();
  /// The bytes read so far.
  [[nodiscard]] std::uint64_t position() const { return position_; }

  template <WireField T>
  T big_endian() {
    std::array<std::byte, sizeof(T)> bytes;
    read(bytes);
    std::ranges::reverse(bytes);
    return load<T>(bytes.data());
  }

 private:
  /// `into` is not empty. Returns 0 only at the end.
  virtual std::size_t read_some(MutableBytes into) = 0;
  /// What messages call it.
  [[nodiscard]] virtual std::string_view noun() const { return "data"; }

  std::uint64_t position_ = 0;
};

/// The memory of a view that has no gaps, to read into.
[[nodiscard]] inline MutableBytes writable_bytes(const View& view) {
  return {view.mutable_data(), static_cast<std::size_t>(view.nbytes())};
}

/// The file outlives the source.
[[nodiscard]] std::unique_ptr<ByteSource> file_source(const File& file);

}  // namespace tstore::formats
