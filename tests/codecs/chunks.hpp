// Chunks for the codec tests, and a round trip through buffers of exactly the promised sizes.
#pragma once

#include <doctest/doctest.h>

#include <random>
#include <vector>

#include "buffers/codecs/codec.hpp"

namespace tstore::test {

using ByteVector = std::vector<std::byte>;

inline constexpr std::array one_dtype_per_layout{DType::uint8, DType::bfloat16,  DType::float32,
                                                 DType::int64, DType::complex64, DType::complex128};

/// The bytes of element(0), element(1)...
template <class T, class Function>
ByteVector chunk_of(std::size_t count, Function element) {
  ByteVector bytes(count * sizeof(T));
  for (std::size_t i = 0; i < count; ++i) store_at(&bytes[i * sizeof(T)], static_cast<T>(element(i)));
  return bytes;
}

template <class T>
ByteVector values(std::initializer_list<T> list) {
  return chunk_of<T>(list.size(), [&](std::size_t i) { return list.begin()[i]; });
}

inline ByteVector bytes(std::initializer_list<std::uint8_t> list) { return values(list); }

/// The same numbers in every run.
inline std::mt19937_64 seeded(std::uint64_t seed) { return std::mt19937_64(seed); }

inline ByteVector noise(std::size_t size, std::mt19937_64& random) {
  return chunk_of<std::uint8_t>(size, [&](std::size_t) { return random(); });
}

/// Bytes around 100.
inline ByteVector bell_curve(std::size_t size, double deviation, std::mt19937_64& random) {
  std::normal_distribution<double> normal(100, deviation);
  return chunk_of<std::uint8_t>(size, [&](std::size_t) { return std::lround(normal(random)); });
}

/// Between them, these call for each filter and each way to store a plane.
enum class Texture { noise, constant, few_values, ramp, repeated_rows, mostly_fill };
inline constexpr std::array all_textures{Texture::noise, Texture::constant,      Texture::few_values,
                                         Texture::ramp,  Texture::repeated_rows, Texture::mostly_fill};

inline ByteVector textured(Texture texture, DType dtype, std::size_t count, std::mt19937_64& random) {
  const std::size_t size = item_size(dtype);
  const ByteVector row = noise(37 * size, random);
  return chunk_of<std::uint8_t>(count * size, [&](std::size_t at) -> std::uint64_t {
    switch (texture) {
      case Texture::noise: return random();
      case Texture::constant: return static_cast<std::uint64_t>(row[at % size]);
      case Texture::few_values: return random() % 11;
      case Texture::ramp: return (at / size * 1001) >> (at % size % 8 * 8);
      case Texture::repeated_rows: return static_cast<std::uint64_t>(row[at % row.size()]);
      case Texture::mostly_fill: return at / size % 64 < 3 ? random() : 0x7F;
    }
    return 0;
  });
}

inline ByteVector encoded(std::string_view name, DType dtype, const ByteVector& elements, Bytes fill = {}) {
  const auto codec = find_codec(name);
  ByteVector room(codec->max_payload({dtype, fill}, elements.size()));
  return {room.data(), room.data() + codec->encoder({dtype, fill})->encode(elements, room)};
}

inline ByteVector decoded(std::string_view codec, DType dtype, const ByteVector& payload, std::size_t element_bytes,
                          Bytes fill = {}) {
  ByteVector elements(element_bytes, std::byte{0xA5});
  find_codec(codec)->decode({dtype, fill}, payload, elements);
  return elements;
}

/// One encoder, whose every payload is checked by decoding it.
class RoundTrip {
 public:
  explicit RoundTrip(DType dtype, std::string_view codec = "zstd", std::size_t row_length = 0)
      : format_{.dtype = dtype, .row_length = row_length},
        codec_(find_codec(codec)),
        encoder_(codec_->encoder(format_)) {}

  ByteVector payload(const ByteVector& elements) {
    ByteVector room(codec_->max_payload(format_, elements.size()));
    const std::size_t size = encoder_->encode(elements, room);
    REQUIRE(size <= room.size());
    ByteVector used(room.data(), room.data() + size);
    CHECK((decoded(codec_->name(), format_.dtype, used, elements.size()) == elements));
    return used;
  }
  double ratio(const ByteVector& elements) {
    return static_cast<double>(elements.size()) / static_cast<double>(payload(elements).size());
  }

 private:
  ElementFormat format_;
  std::shared_ptr<const Codec> codec_;
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace tstore::test
