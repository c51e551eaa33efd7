// The record in which a chunk is stored: a header, its key, the codec's payload, and a checksum of all three.
#pragma once

#include "buffers/codecs/codec.hpp"
#include "buffers/memory/scratch.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {

/// The start of a record, unverified.
struct RecordHeader {
  /// Nothing if `bytes` do not start with a plausible record that they hold whole.
  [[nodiscard]] static std::optional<RecordHeader> parse(Bytes bytes);

  std::uint32_t size;
  CodecId codec;
  std::string_view key;
};

/// How one tensor's chunks are keyed and encoded. It borrows the descriptor. Threads may share it.
class ChunkFormat {
 public:
  explicit ChunkFormat(const Descriptor& tensor);

  [[nodiscard]] std::string key(const Shape& coordinates) const;
  [[nodiscard]] Shape coordinates(std::string_view key) const;
  /// The part of the chunk that is inside the tensor.
  [[nodiscard]] Box region(const Shape& coordinates) const;

  [[nodiscard]] bool lossy() const { return codec_->lossy(); }
  [[nodiscard]] std::size_t max_record() const;
  [[nodiscard]] std::unique_ptr<Encoder> encoder() const { return codec_->encoder(elements_); }
  /// `record` has room for max_record() bytes. Returns how many were used.
  std::uint32_t encode(Encoder& encoder, std::string_view key, Bytes elements, MutableBytes record) const;
  /// The same from a payload for the same type, shape and codec. `record` has room for record_bytes().
  std::uint32_t wrap(Bytes payload, std::string_view key, MutableBytes record) const;
  [[nodiscard]] static std::size_t record_bytes(std::string_view key, std::size_t payload_bytes);
  /// Throws Corrupt unless `record` is intact and is the chunk at `key`.
  static RecordHeader check(std::string_view key, Bytes record);
  /// Checks the record first.
  [[nodiscard]] Bytes payload_of(std::string_view key, Bytes record) const;
  /// Decodes at least `needed`, a part of `elements`.
  void decode(Bytes payload, MutableBytes elements, Bytes needed) const;

  const Descriptor& tensor;
  const std::size_t item_bytes;
  const std::size_t chunk_bytes;

 private:
  void check_available() const;
  /// Puts the header and the checksum around a payload that is in place. Returns the size.
  std::uint32_t seal(std::string_view key, std::size_t payload_bytes, MutableBytes record) const;

  const std::shared_ptr<const Codec> codec_;
  const ElementFormat elements_;
};

}  // namespace tstore
