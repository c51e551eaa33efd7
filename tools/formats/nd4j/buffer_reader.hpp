// Reading one of ND4J's buffers, plain or compressed, front to back.
#pragma once

#include "tools/formats/base/byte_source.hpp"
#include "tools/formats/nd4j/wire.hpp"

namespace tstore::formats::nd4j {

/// Throws DamagedFile, or Unsupported for text and for unknown codecs.
class BufferReader {
 public:
  /// Reads the header, and checks its lengths against the size of the source where that is known. The source outlives
  /// the reader.
  BufferReader(ByteSource& source, std::optional<std::uint64_t> source_size);

  [[nodiscard]] HeaderVersion version() const { return version_; }
  /// The type before any compression.
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::int64_t count() const { return count_; }
  /// Of the elements that read() gives.
  [[nodiscard]] std::endian byte_order() const;
  /// Where the elements lie in the source, or their compressed form.
  [[nodiscard]] ByteRange payload() const { return payload_; }
  /// Whether the payload is the elements as read() gives them.
  [[nodiscard]] bool is_raw() const { return !codec_ || codec_ == Codec::noop; }

  /// Whether only the size of the source says that the header has no type field. If the source lost its last 4 bytes
  /// instead, that field is being taken for the start of the payload.
  [[nodiscard]] bool assumes_no_type_field() const { return assumes_no_type_field_; }

  /// The next elements. `into` is aligned, and ends between two of them.
  void read(MutableBytes into);
  /// After the last element: verifies any checksum, and leaves the source just after the buffer.
  void finish();

 private:
  void read_descriptor(std::int64_t stated_bytes);
  [[nodiscard]] bool has_type_field(std::uint64_t payload_bytes) const;
  void set_payload(std::uint64_t size);
  void open_gzip();

  ByteSource& source_;
  std::optional<std::uint64_t> source_size_;
  HeaderVersion version_{};
  DType dtype_ = DType::uint8;
  std::int64_t count_ = 0;
  std::optional<Codec> codec_;
  ByteRange payload_;
  bool assumes_no_type_field_ = false;
  std::unique_ptr<ByteSource> unzipped_;
};

}  // namespace tstore::formats::nd4j
