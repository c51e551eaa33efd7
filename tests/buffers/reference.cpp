#include "tests/buffers/reference.hpp"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>

namespace tstore::reference {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64);
constexpr Real infinity = std::numeric_limits<Real>::infinity();
constexpr Real nan = std::numeric_limits<Real>::quiet_NaN();

struct Format {
  int fraction_bits;
  int lowest_exponent;
  Real largest;
};

Format format_of(DType dtype) {
  switch (dtype) {
    case DType::float8_e4m3fn: return {3, -6, 448};
    case DType::float8_e5m2: return {2, -14, 57344};
    case DType::float8_e4m3fnuz: return {3, -7, 240};
    case DType::float8_e5m2fnuz: return {2, -15, 57344};
    case DType::float16: return {10, -14, 65504};
    case DType::bfloat16: return {7, -126, 0x1.fep127};
    case DType::float32: return {23, -126, FLT_MAX};
    default: return {52, -1022, DBL_MAX};
  }
}

DType part_type(DType complex) { return complex == DType::complex64 ? DType::float32 : DType::float64; }

bool lacks_minus_zero(DType dtype) { return dtype == DType::float8_e4m3fnuz || dtype == DType::float8_e5m2fnuz; }

Real float_value(DType dtype, std::uint64_t bits) {
  if (dtype == DType::float8_e8m0fnu) return bits == 255 ? nan : std::ldexp(Real{1}, static_cast<int>(bits) - 127);
  if (lacks_minus_zero(dtype) && bits == 128) return nan;
  const auto [fraction_bits, lowest_exponent, largest] = format_of(dtype);
  const std::uint64_t sign = std::uint64_t{1} << (8 * item_size(dtype) - 1);
  const std::uint64_t one = std::uint64_t{1} << fraction_bits;
  const auto exponent = static_cast<int>(bits % sign / one);
  const std::uint64_t fraction = bits % one;
  Real magnitude = std::ldexp(static_cast<Real>(exponent == 0 ? fraction : one + fraction),
                              lowest_exponent + std::max(exponent - 1, 0) - fraction_bits);
  if (magnitude > largest) magnitude = fraction == 0 ? infinity : nan;
  return bits >= sign ? -magnitude : magnitude;
}

std::uint64_t float_bits(DType dtype, Real value) {
  if (dtype == DType::float8_e8m0fnu) return std::isnan(value) ? 255 : std::ilogb(value) + 127;
  const auto [fraction_bits, lowest_exponent, largest] = format_of(dtype);
  const std::uint64_t sign = std::uint64_t{1} << (8 * item_size(dtype) - 1);
  if (std::isnan(value)) return lacks_minus_zero(dtype) ? sign : sign - 1;
  const Real magnitude = std::min(std::abs(value), largest);
  const int exponent = std::max(std::ilogb(magnitude), lowest_exponent);
  return (std::signbit(value) ? sign : 0) + (static_cast<std::uint64_t>(exponent - lowest_exponent) << fraction_bits) +
         static_cast<std::uint64_t>(std::ldexp(magnitude, fraction_bits - exponent)) + (std::isinf(value) ? 1 : 0);
}

Result round_to_power(Real value) {
  if (std::isnan(value)) return {value, true};
  const Real inside = std::clamp(value, 0x1p-127L, 0x1p128L);
  const Real below = std::ldexp(Real{1}, std::ilogb(inside));
  const Real rounded = inside < 1.5L * below ? below : 2 * below;
  return {std::min(rounded, 0x1p127L), value >= 0x1.8p-128L && rounded <= 0x1p127L};
}

Result round_float(Real value, DType dtype) {
  if (dtype == DType::float8_e8m0fnu) return round_to_power(value);
  const auto [fraction_bits, lowest_exponent, largest] = format_of(dtype);
  if (std::isnan(value) || (std::isinf(value) && dtype != DType::float8_e4m3fn && !lacks_minus_zero(dtype)))
    return {value, true};
  if (std::isinf(value)) return {std::copysign(largest, value), false};
  const int unit = std::max(std::ilogb(value), lowest_exponent) - fraction_bits;
  const Real rounded = std::ldexp(std::rint(std::ldexp(value, -unit)), unit);
  if (rounded == 0 && lacks_minus_zero(dtype)) return {0, true};
  return {std::clamp(rounded, -largest, largest), std::abs(rounded) <= largest};
}

Real patterns_of(DType dtype) { return std::ldexp(Real{1}, 8 * static_cast<int>(item_size(dtype))); }

}  // namespace

Value read(DType dtype, const std::byte* element) {
  const DTypeKind kind = kind_of(dtype);
  if (kind == DTypeKind::complex) {
    return {read(part_type(dtype), element).real(), read(part_type(dtype), element + item_size(dtype) / 2).real()};
  }
  std::uint64_t bits = 0;
  std::memcpy(&bits, element, item_size(dtype));
  if (kind == DTypeKind::floating) return float_value(dtype, bits);
  if (kind == DTypeKind::boolean) return bits != 0 ? 1 : 0;
  const auto value = static_cast<Real>(bits);
  return kind == DTypeKind::signed_integer && value >= patterns_of(dtype) / 2 ? value - patterns_of(dtype) : value;
}

void append(Buffer& buffer, DType dtype, Value value) {
  if (kind_of(dtype) == DTypeKind::complex) {
    append(buffer, part_type(dtype), value.real());
    append(buffer, part_type(dtype), value.imag());
    return;
  }
  const Real real = value.real();
  const std::uint64_t bits = kind_of(dtype) == DTypeKind::floating
                                 ? float_bits(dtype, real)
                                 : static_cast<std::uint64_t>(real < 0 ? real + patterns_of(dtype) : real);
  for (std::size_t i = 0; i < item_size(dtype); ++i) buffer.push_back(static_cast<std::byte>(bits >> (8 * i)));
}

Result cast(Value value, DType dtype) {
  const DTypeKind kind = kind_of(dtype);
  if (kind == DTypeKind::complex) {
    const Result real = round_float(value.real(), part_type(dtype));
    const Result imaginary = round_float(value.imag(), part_type(dtype));
    return {{real.saturated.real(), imaginary.saturated.real()}, real.fits && imaginary.fits};
  }
  if (kind == DTypeKind::floating) {
    const Result real = round_float(value.real(), dtype);
    return {real.saturated, real.fits && value.imag() == 0};
  }
  Real whole = value == Value(0) ? 0 : 1;
  if (kind != DTypeKind::boolean) {
    const Real lowest = kind == DTypeKind::signed_integer ? -patterns_of(dtype) / 2 : 0;
    whole = std::clamp(std::trunc(value.real()), lowest, lowest + (patterns_of(dtype) - 1));
    if (std::isnan(whole) || whole == 0) whole = 0;
  }
  return {whole, value == Value(whole)};
}

bool same(Value a, Value b) {
  const auto same_part = [](Real x, Real y) {
    return std::isnan(x) ? std::isnan(y) : x == y && std::signbit(x) == std::signbit(y);
  };
  return same_part(a.real(), b.real()) && same_part(a.imag(), b.imag());
}

void swap_bytes(DType dtype, std::byte* element) {
  const std::size_t size = item_size(dtype);
  std::reverse(element, element + size);
  if (kind_of(dtype) == DTypeKind::complex) std::rotate(element, element + size / 2, element + size);
}

}  // namespace tstore::reference
