// Which types a conversion passes through.
#pragma once

#include <tuple>

#include "buffers/kernels/cast.hpp"

namespace tstore::kernels {

/// The C++ type of each element, in the order of all_dtypes.
template <DType Type>
using Stored = std::tuple_element_t<
    static_cast<std::size_t>(Type) - 1,
    std::tuple<BoolByte, std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t, std::uint16_t,
               std::uint32_t, std::uint64_t, Float16, BFloat16, float, double, Float8E4M3FN, Float8E5M2,
               std::complex<float>, std::complex<double>, Float8E8M0FNU, Float8E4M3FNUZ, Float8E5M2FNUZ>>;

template <class... Types>
constexpr bool is_one_of(DType dtype, Types... candidates) {
  return ((dtype == candidates) || ...);
}
constexpr bool is_complex(DType dtype) { return is_one_of(dtype, DType::complex64, DType::complex128); }
constexpr bool is_small_float(DType dtype) {
  return is_one_of(dtype, DType::float16, DType::bfloat16, DType::float8_e4m3fn, DType::float8_e5m2,
                   DType::float8_e8m0fnu, DType::float8_e4m3fnuz, DType::float8_e5m2fnuz);
}
/// The type of a complex number's parts, or a real type itself.
constexpr DType part_of(DType dtype) {
  return dtype == DType::complex64 ? DType::float32 : dtype == DType::complex128 ? DType::float64 : dtype;
}

/// The type after `from` on the way to `to`. A type in between holds the value exactly, or holds more than `to` can,
/// or is reached by rounding to odd.
constexpr DType next_type(DType from, DType to) {
  using enum DType;
  if (is_complex(from)) return is_complex(to) || to == boolean ? to : part_of(from);
  if (is_complex(to)) return from == part_of(to) ? to : next_type(from, part_of(to));
  if (is_small_float(from)) return float32;

  const bool to_wide_integer = is_one_of(to, uint32, int64, uint64);
  if (is_one_of(from, boolean, int8, uint8, int16, uint16)) return to_wide_integer ? int64 : float32;
  if (from == float32) return to_wide_integer ? float64 : to;
  if (is_small_float(to)) return from == float64 ? float32 : float64;
  return is_one_of(from, int64, float64) || is_one_of(to, float32, float64) ? to : int64;
}

/// Whether the step from `from` loses bits and another rounding follows.
constexpr bool rounds_to_odd(DType from, DType to) {
  return is_small_float(to) && is_one_of(from, DType::int64, DType::uint64, DType::float64);
}

}  // namespace tstore::kernels
