#include "tools/formats/nd4j/elements.hpp"

#include <cmath>
#include <limits>

namespace tstore::formats::nd4j {
namespace {

// ND4J's 8-bit float is neither E4M3 nor E5M2: a sign, 3 bits of exponent with a bias of 3, and 4 bits of fraction.
constexpr int float8_sign = 0x80;
constexpr int float8_infinity = 0x70;
constexpr int float8_nan = 0x7F;
constexpr int float8_fraction_bits = 4;
constexpr int float8_min_exponent = -2;

float from_float8(std::uint8_t bits) {
  const int magnitude = bits & ~float8_sign;
  if (magnitude > float8_infinity) return std::numeric_limits<float>::quiet_NaN();
  const int octave = std::max((magnitude >> float8_fraction_bits) - 1, 0);
  const auto steps = static_cast<float>(magnitude - (octave << float8_fraction_bits));
  const float value = magnitude == float8_infinity
                          ? std::numeric_limits<float>::infinity()
                          : std::ldexp(steps, octave + float8_min_exponent - float8_fraction_bits);
  return (bits & float8_sign) != 0 ? -value : value;
}

std::uint8_t to_float8(float value) {
  if (std::isnan(value)) return float8_nan;
  const float size = std::min(std::abs(value), 16.0F);  // 16 would be the next value, and has infinity's bits.
  const int exponent = std::max(std::ilogb(size), float8_min_exponent);
  const auto steps = static_cast<int>(std::nearbyint(std::ldexp(size, float8_fraction_bits - exponent)));
  const int magnitude = ((exponent - float8_min_exponent) << float8_fraction_bits) + steps;
  return static_cast<std::uint8_t>(std::signbit(value) ? magnitude | float8_sign : magnitude);
}

}  // namespace

void copy_plain(const View& elements, const View& stored) {
  stored.assign(elements);
  if (stored.dtype() != DType::boolean) return;
  for (std::byte& byte : MutableBytes(stored.mutable_data(), stored.size())) byte = std::min(byte, std::byte{1});
}

bool is_lossy_input(DType dtype) {
  return dtype == DType::float16 || dtype == DType::float32 || dtype == DType::float64;
}

DType payload_type(Codec codec) {
  switch (codec) {
    case Codec::float16: return DType::float16;
    case Codec::int16: return DType::int16;
    case Codec::int8: return DType::int8;
    default: return DType::uint8;
  }
}

void encode_lossy(Codec codec, const View& elements, const View& payload) {
  // ND4J goes through float32, which decides how a float64 rounds. A saturating cast to float16 would clamp where it
  // gives infinity.
  const View floats = elements.copy(DType::float32, Cast::saturate);
  if (codec == Codec::float8) {
    std::ranges::transform(floats.span<const float>(), payload.span<std::uint8_t>().begin(), to_float8);
  } else if (codec == Codec::float16) {
    std::ranges::transform(floats.span<const float>(), payload.span<Float16>().begin(),
                           [](float value) { return Float16(value); });
  } else {
    payload.assign(floats, Cast::saturate);
  }
}

void decode_lossy(Codec codec, const View& payload, const View& elements) {
  if (codec != Codec::float8) return elements.assign(payload);
  std::vector<float> floats(payload.size());
  std::ranges::transform(payload.span<const std::uint8_t>(), floats.begin(), from_float8);
  elements.assign(floats);
}

}  // namespace tstore::formats::nd4j
