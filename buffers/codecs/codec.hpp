// Codecs turn a chunk's elements into a payload and back.
#pragma once

#include <memory>
#include <string>

#include <tstore/dtype.hpp>

#include "mmap/base/wire.hpp"

namespace tstore {

/// The numbers are part of the stored format.
enum class CodecId : std::uint8_t {
  noop = 0,
  zstd = 1,
  gzip = 2,
  float16 = 3,
  float8 = 4,
  int16 = 5,
  int8 = 6,
  uint8 = 7,
  custom = 255,
};

/// What a codec knows about the elements, on both sides.
struct ElementFormat {
  DType dtype;
  Bytes fill_value;
  /// A hint for encoding: each element may be like the one this many before it. 0 for none.
  std::size_t row_length = 0;
  /// Whether most reads want only a short piece of a chunk, so that decoding it in part is worth some size.
  bool is_read_in_parts = false;
};

/// Encodes chunks of one tensor in turn, and may learn from each for the next. For one thread at a time.
class Encoder {
 public:
  virtual ~Encoder() = default;
  /// `payload` has room for Codec::max_payload bytes. Returns how many were used.
  virtual std::size_t encode(Bytes elements, MutableBytes payload) = 0;
};

/// Immutable; threads may share it.
class Codec {
 public:
  virtual ~Codec() = default;

  [[nodiscard]] virtual CodecId id() const = 0;
  /// What find_codec takes to give this codec again, such as "zstd" or "zstd:5".
  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual bool lossy() const { return false; }
  /// False for what find_stored_codec gives in place of a codec that this process lacks.
  [[nodiscard]] virtual bool available() const { return true; }
  /// Throws InvalidType unless the codec takes such elements.
  virtual void check_type(DType /*dtype*/) const {}

  [[nodiscard]] virtual std::size_t max_payload(const ElementFormat& format, std::size_t element_bytes) const = 0;
  /// Cheap: working memory belongs to the thread. The encoder must not outlive the codec.
  [[nodiscard]] virtual std::unique_ptr<Encoder> encoder(const ElementFormat& format) const = 0;
  /// Fills all of `elements`, or throws Corrupt (Unsupported for a method from a later version). Safe on any bytes.
  virtual void decode(const ElementFormat& format, Bytes payload, MutableBytes elements) const = 0;
  /// Like decode, but may leave out what is not in `needed`, a run of whole elements inside `elements`.
  virtual void decode_part(const ElementFormat& format, Bytes payload, MutableBytes elements, Bytes /*needed*/) const {
    decode(format, payload, elements);
  }
};

/// By any name that parse_codec takes. Throws InvalidArgument, listing the names.
[[nodiscard]] std::shared_ptr<const Codec> find_codec(std::string_view name);
/// For a name that came with encoded data. If it is unknown, every use of the result throws Unsupported, naming it.
[[nodiscard]] std::shared_ptr<const Codec> find_stored_codec(std::string_view name);

}  // namespace tstore
