// Element types.
#pragma once

#include <array>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

#include <tstore/error.hpp>

namespace tstore {

/// The numbers are part of the stored format. <tstore/time.hpp> makes the types of dates and durations.
enum class DType : std::uint8_t {
  boolean = 1,
  int8 = 2,
  int16 = 3,
  int32 = 4,
  int64 = 5,
  uint8 = 6,
  uint16 = 7,
  uint32 = 8,
  uint64 = 9,
  float16 = 10,
  bfloat16 = 11,
  float32 = 12,
  float64 = 13,
  float8_e4m3fn = 14,
  float8_e5m2 = 15,
  complex64 = 16,
  complex128 = 17,
  float8_e8m0fnu = 18,  ///< Powers of two, with no sign and no zero.
  float8_e4m3fnuz = 19,
  float8_e5m2fnuz = 20,
  /// UTF-8 and bytes of any length. A Ragged holds them, and no View does.
  text = 30,
  bytes = 31,
};

/// The types of numbers. Later versions may add to it.
inline constexpr std::array all_dtypes{
    DType::boolean,   DType::int8,       DType::int16,          DType::int32,           DType::int64,
    DType::uint8,     DType::uint16,     DType::uint32,         DType::uint64,          DType::float16,
    DType::bfloat16,  DType::float32,    DType::float64,        DType::float8_e4m3fn,   DType::float8_e5m2,
    DType::complex64, DType::complex128, DType::float8_e8m0fnu, DType::float8_e4m3fnuz, DType::float8_e5m2fnuz};

enum class DTypeKind { boolean, signed_integer, unsigned_integer, floating, complex, datetime, timedelta, text, bytes };

/// What happens to a value that the destination's type cannot hold, such as 300, 1.5 or NaN in uint8, 70000 in
/// float16, 1+2j in a real type, or noon in a type of days. Rounding to the nearest float is never an error.
enum class Cast {
  /// Throw InvalidArgument.
  checked,
  /// Drop the fraction or imaginary part and clamp to the finite range. Infinities and NaN stay where the type has
  /// them, NaN is 0 in integers, and whatever is not 0 is true.
  saturate,
};

/// Throws InvalidType for text and bytes.
[[nodiscard]] std::size_t item_size(DType dtype);
[[nodiscard]] DTypeKind kind_of(DType dtype);
[[nodiscard]] constexpr bool is_number(DType dtype) { return dtype <= all_dtypes.back(); }
[[nodiscard]] constexpr bool is_string(DType dtype) { return dtype == DType::text || dtype == DType::bytes; }
/// Whether a View can have it, and so whether a stored number stands for a type that this version knows.
[[nodiscard]] bool is_element_type(DType dtype);
/// NumPy's code without the byte order, such as "f4" or "M8[s]". Empty for a type that has none.
[[nodiscard]] std::string numpy_code(DType dtype);
/// NumPy's name, such as "bool", "float32", "datetime64[s]" or "str".
[[nodiscard]] std::string_view to_string(DType dtype);
/// The reverse of to_string. Throws InvalidType, listing the names.
[[nodiscard]] DType parse_dtype(std::string_view name);

/// A floating-point type that C++20 lacks, held as its bits.
template <DType Type, class Bits>
struct SmallFloat {
  static constexpr DType dtype = Type;

  SmallFloat() = default;
  /// Rounds to nearest, ties to even. Too large a value becomes infinity, or NaN where the type has none.
  explicit SmallFloat(double value);
  /// Exact.
  explicit operator float() const;

  Bits bits;
};
using Float16 = SmallFloat<DType::float16, std::uint16_t>;
using BFloat16 = SmallFloat<DType::bfloat16, std::uint16_t>;
using Float8E4M3FN = SmallFloat<DType::float8_e4m3fn, std::uint8_t>;
using Float8E5M2 = SmallFloat<DType::float8_e5m2, std::uint8_t>;
using Float8E8M0FNU = SmallFloat<DType::float8_e8m0fnu, std::uint8_t>;
using Float8E4M3FNUZ = SmallFloat<DType::float8_e4m3fnuz, std::uint8_t>;
using Float8E5M2FNUZ = SmallFloat<DType::float8_e5m2fnuz, std::uint8_t>;

/// A C++ type that has a DType.
template <class T>
concept Element =
    (std::is_arithmetic_v<T> && sizeof(T) <= 8) || std::is_same_v<T, std::complex<float>> ||
    std::is_same_v<T, std::complex<double>> || std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16> ||
    std::is_same_v<T, Float8E4M3FN> || std::is_same_v<T, Float8E5M2> || std::is_same_v<T, Float8E8M0FNU> ||
    std::is_same_v<T, Float8E4M3FNUZ> || std::is_same_v<T, Float8E5M2FNUZ>;

template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::is_same_v<T, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_integral_v<T>) {
    constexpr int widths_above_8_bits = sizeof(T) == 8 ? 3 : sizeof(T) / 2;
    return static_cast<DType>(static_cast<int>(std::is_signed_v<T> ? DType::int8 : DType::uint8) + widths_above_8_bits);
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? DType::float32 : DType::float64;
  } else if constexpr (requires { T::dtype; }) {
    return T::dtype;
  } else {
    return sizeof(T) == 8 ? DType::complex64 : DType::complex128;
  }
}();

}  // namespace tstore
