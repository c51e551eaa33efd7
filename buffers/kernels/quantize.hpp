// Kernels that round packed float32 or float64 values to short codes, and back. Addresses need no alignment.
#pragma once

#include <limits>

#include <tstore/dtype.hpp>

namespace tstore::kernels {

/// How a code stands for its level: a whole number from 0 up, or the float that has its bits.
enum class CodeType { whole8, whole16, float8, float16 };

/// A code stands for (offset + its level) * 2^exponent, unless it is reserved.
struct Grid {
  /// Matches no code.
  static constexpr std::int32_t unused = -1;

  int exponent = 0;
  std::int64_t offset = 0;
  /// Levels are clamped to these.
  std::int32_t lowest_level = 0;
  std::int32_t highest_level = 0;
  /// The bits in which a whole level and its code differ.
  std::int32_t flipped_bits = 0;

  std::int32_t fill_code = unused;
  std::int32_t nan_code = unused;
  std::int32_t infinity_code = unused;
  std::int32_t minus_infinity_code = unused;
};

/// Of the values that do not have the bits of the fill value.
struct ValueRange {
  /// Of the finite ones. If there is none, `lowest` is above `highest`.
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -std::numeric_limits<double>::infinity();
  bool all_finite = true;
};

/// `fill` is the bits of the fill value. Twice the type's largest normal exponent bounds the grid's, either way.
struct QuantizeKernels {
  /// Widens `range` to take in the values.
  void (*survey)(const std::byte* values, std::size_t count, std::uint64_t fill, ValueRange& range);
  /// Rounds to nearest.
  void (*encode)(const std::byte* values, std::byte* codes, std::size_t count, std::uint64_t fill, const Grid& grid);
  /// Clamps what overflows.
  void (*decode)(const std::byte* codes, std::byte* values, std::size_t count, std::uint64_t fill, const Grid& grid);
};

/// `values` is float32 or float64. Codes of float16 are never scaled or offset.
[[nodiscard]] QuantizeKernels quantize_kernels(DType values, CodeType codes);

}  // namespace tstore::kernels
