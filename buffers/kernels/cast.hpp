// The rules for converting one value. They have no branches, so that compilers turn loops over them into vector code.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <concepts>
#include <limits>

#include <tstore/dtype.hpp>

namespace tstore::kernels {

/// A stored bool, which may be any byte.
enum class BoolByte : std::uint8_t {};

template <class T>
concept SmallFloating = requires {
  T::dtype;
};

/// Such a type has no infinity, and its one NaN takes the place of -0.
constexpr bool has_unsigned_zero(DType dtype) {
  return dtype == DType::float8_e4m3fnuz || dtype == DType::float8_e5m2fnuz;
}

/// The bit layout of a SmallFloat that has a sign.
template <SmallFloating T>
struct FloatLayout {
  using Bits = decltype(T::bits);
  static constexpr int width = 8 * sizeof(Bits);
  static constexpr int exponent_bits = T::dtype == DType::bfloat16                                              ? 8
                                       : T::dtype == DType::float8_e4m3fn || T::dtype == DType::float8_e4m3fnuz ? 4
                                                                                                                : 5;
  static constexpr int fraction_bits = width - 1 - exponent_bits;
  static constexpr int bias = (1 << (exponent_bits - 1)) - (has_unsigned_zero(T::dtype) ? 0 : 1);
  static constexpr bool has_infinity = T::dtype != DType::float8_e4m3fn && !has_unsigned_zero(T::dtype);
  static constexpr std::int32_t sign = 1 << (width - 1);
  static constexpr std::int32_t smallest_normal = 1 << fraction_bits;
  /// The next pattern is infinity, or NaN where there is none.
  static constexpr std::int32_t largest = sign -
                                          (has_infinity                  ? smallest_normal
                                           : has_unsigned_zero(T::dtype) ? 0
                                                                         : 1) -
                                          1;

  // How it differs from float32.
  static constexpr int dropped_bits = 23 - fraction_bits;
  static constexpr std::int32_t rebias = (127 - bias) << 23;
};

inline constexpr std::int32_t float32_infinity = 0x7f800000;
inline constexpr std::int32_t float32_nan = 0x7fc00000;

constexpr float power_of_two(int exponent) { return std::bit_cast<float>((127 + exponent) << 23); }

/// Like ?:, several of which a compiler may turn into branches that it then cannot vectorize.
[[gnu::always_inline]] inline std::int32_t choose(bool condition, std::int32_t yes, std::int32_t no) {
  return no ^ ((yes ^ no) & -static_cast<std::int32_t>(condition));
}

/// Exact.
template <SmallFloating T>
[[gnu::always_inline]] inline float widen(T value) {
  using Layout = FloatLayout<T>;
  if constexpr (T::dtype == DType::float8_e8m0fnu) {
    return std::bit_cast<float>(value.bits << 23 | choose(value.bits == 0 || value.bits == 0xFF, 1 << 22, 0));
  } else if constexpr (Layout::rebias == 0) {
    return std::bit_cast<float>(std::uint32_t{value.bits} << Layout::dropped_bits);
  } else {
    constexpr float subnormal_unit = power_of_two(1 - Layout::bias - Layout::fraction_bits);
    const std::int32_t magnitude = value.bits & (Layout::sign - 1);
    const auto subnormal = std::bit_cast<std::int32_t>(static_cast<float>(magnitude) * subnormal_unit);
    std::int32_t bits = (magnitude << Layout::dropped_bits) + Layout::rebias;
    bits |= magnitude > Layout::largest ? float32_infinity : 0;
    bits = magnitude < Layout::smallest_normal ? subnormal : bits;
    if constexpr (has_unsigned_zero(T::dtype)) bits = value.bits == Layout::sign ? float32_nan : bits;
    return std::bit_cast<float>(bits | (value.bits & Layout::sign) << (32 - Layout::width));
  }
}

/// To the nearest power of two, and from halfway up. What is too small, or not positive, becomes the smallest.
template <std::same_as<Float8E8M0FNU> T>
[[gnu::always_inline]] inline T narrow(float value, bool& fits) {
  constexpr std::int32_t halfway_from_smallest = 0x600000;
  const auto bits = std::bit_cast<std::int32_t>(value);
  const bool is_nan = (bits & 0x7fffffff) > float32_infinity;
  const std::int32_t rounded = choose(bits < halfway_from_smallest, 0, ((bits >> 22) + 1) >> 1);
  fits = is_nan | ((bits >= halfway_from_smallest / 2) & (rounded < 0xFF));
  T result;
  result.bits = static_cast<std::uint8_t>(choose(is_nan, 0xFF, std::min(rounded, 0xFE)));
  return result;
}

/// Rounds to nearest, ties to even, and clamps what overflows.
template <SmallFloating T>
requires(T::dtype != DType::float8_e8m0fnu) [[gnu::always_inline]] inline T narrow(float value, bool& fits) {
  using Layout = FloatLayout<T>;
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const auto magnitude = static_cast<std::int32_t>(bits & 0x7fffffff);
  const std::int32_t kept = magnitude >> Layout::dropped_bits;
  constexpr std::uint32_t below_half = (1 << (Layout::dropped_bits - 1)) - 1;
  auto rounded =
      static_cast<std::int32_t>((below_half + magnitude - Layout::rebias + (kept & 1)) >> Layout::dropped_bits);
  if constexpr (Layout::rebias != 0) {
    // The last bit of this number is worth the smallest subnormal, so adding it does the rounding.
    constexpr float anchor = power_of_two(24 - Layout::bias - Layout::fraction_bits);
    const auto subnormal = std::bit_cast<std::int32_t>(std::abs(value) + anchor) - std::bit_cast<std::int32_t>(anchor);
    rounded = choose(magnitude < Layout::rebias + (1 << 23), subnormal, rounded);
  }
  const bool stays_special = magnitude >= float32_infinity + (Layout::has_infinity ? 0 : 1);
  const std::int32_t payload = (kept & (Layout::smallest_normal - 1)) | Layout::smallest_normal / 2;
  const std::int32_t special = (Layout::largest + 1) | choose(magnitude > float32_infinity, payload, 0);
  fits = choose(stays_special, 0, rounded) <= Layout::largest;
  const std::int32_t unsigned_bits = choose(stays_special, special, std::min(rounded, Layout::largest));
  auto signed_bits = static_cast<std::int32_t>(unsigned_bits | ((bits >> (32 - Layout::width)) & Layout::sign));
  if constexpr (has_unsigned_zero(T::dtype))
    signed_bits = choose(stays_special, Layout::sign, choose(unsigned_bits == 0, 0, signed_bits));
  T result;
  result.bits = static_cast<typename Layout::Bits>(signed_bits);
  return result;
}

[[gnu::always_inline]] inline float clamp_to_float(double value, bool& fits) {
  const auto nearest = static_cast<float>(value);
  constexpr double first_to_overflow = 0x1.ffffffp127;
  const bool is_large = std::abs(value) >= first_to_overflow;
  const bool is_finite = std::abs(value) <= std::numeric_limits<double>::max();
  fits = !(is_large & is_finite);
  // The pattern before infinity is the largest finite number.
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(nearest) - (fits ? 0 : 1));
}

// Rounding to odd sets the last bit of every inexact result. Rounding that to a type with at least two bits fewer then
// gives what rounding the original would.

template <int Dropped, std::integral T>
[[gnu::always_inline]] inline T drop_to_odd(T bits) {
  constexpr T low_bits = (T{1} << Dropped) - 1;
  return (bits | ((bits & low_bits) + low_bits)) & ~low_bits;
}

/// Keeps 13 bits: enough for float16, and few enough to be exact in float32 wherever bfloat16 has subnormals.
[[gnu::always_inline]] inline float round_to_odd(double value) {
  // What is clamped here overflows the small float too.
  bool ignored = true;
  return clamp_to_float(std::bit_cast<double>(drop_to_odd<40>(std::bit_cast<std::uint64_t>(value))), ignored);
}

template <std::integral T>
[[gnu::always_inline]] inline double round_to_odd(T value) {
  return static_cast<double>(std::abs(static_cast<double>(value)) < 0x1p53 ? value : drop_to_odd<11>(value));
}

template <std::integral To, std::floating_point From>
[[gnu::always_inline]] inline To truncate(From value, bool& fits) {
  using Limits = std::numeric_limits<To>;
  using Whole = std::conditional_t<(sizeof(To) < 4), std::int32_t, To>;
  constexpr auto lowest = static_cast<From>(Limits::min());
  constexpr From beyond = power_of_two(Limits::digits);
  const From raised = value < lowest ? lowest : value;
  const auto whole = static_cast<Whole>(raised < beyond ? raised : 0);
  fits = static_cast<From>(whole) == value;
  return static_cast<To>(value >= beyond ? Whole{Limits::max()} : whole);
}

template <std::integral To, std::integral From>
[[gnu::always_inline]] inline To clamp_integer(From value, bool& fits) {
  using Limits = std::numeric_limits<To>;
  From clamped = value;
  if constexpr (Limits::digits < std::numeric_limits<From>::digits) clamped = std::min<From>(clamped, Limits::max());
  if constexpr (std::is_signed_v<From> && (std::is_unsigned_v<To> || sizeof(To) < sizeof(From))) {
    clamped = std::max<From>(clamped, Limits::min());
  }
  fits = clamped == value;
  return static_cast<To>(clamped);
}

/// Converts a real value as Cast::saturate does, and clears `fits` if Cast::checked would refuse it.
template <class To, class From>
[[gnu::always_inline]] inline To cast(From value, bool& fits) {
  if constexpr (std::is_same_v<From, BoolByte>) {
    return static_cast<To>(std::min<std::int32_t>(static_cast<std::uint8_t>(value), 1));
  } else if constexpr (std::is_same_v<To, BoolByte>) {
    fits = (value == 0) | (value == 1);
    return static_cast<BoolByte>(value != 0 ? 1 : 0);
  } else if constexpr (SmallFloating<From>) {
    return widen(value);
  } else if constexpr (SmallFloating<To>) {
    return narrow<To>(value, fits);
  } else if constexpr (std::integral<To> && std::integral<From>) {
    return clamp_integer<To>(value, fits);
  } else if constexpr (std::integral<To>) {
    return truncate<To>(value, fits);
  } else if constexpr (std::is_same_v<From, double> && std::is_same_v<To, float>) {
    return clamp_to_float(value, fits);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace tstore::kernels
