#include "buffers/codecs/grids.hpp"

#include <algorithm>
#include <cmath>

#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

using kernels::CodeType;
using kernels::Grid;
using kernels::ValueRange;

/// The largest levels of float8 are 2^5 apart.
constexpr int float8_spacing_bits = 5;
constexpr double first_to_overflow_float16 = 65520;

Grid whole_grid(int bits, bool is_signed, Reserved reserved) {
  const std::int32_t last = (1 << bits) - 1;
  const std::int32_t flipped = is_signed ? 1 << (bits - 1) : 0;
  Grid grid{.highest_level = last - static_cast<int>(reserved), .flipped_bits = flipped, .fill_code = last ^ flipped};
  if (reserved == Reserved::fill_and_not_finite) {
    grid.nan_code = (last - 1) ^ flipped;
    grid.infinity_code = (last - 2) ^ flipped;
    grid.minus_infinity_code = (last - 3) ^ flipped;
  }
  return grid;
}

/// Both set the offset for the grid's exponent, and return whether its levels then reach all of the range.
bool place_whole(Grid& grid, const ValueRange& range) {
  const double first = std::nearbyint(std::ldexp(range.lowest, -grid.exponent));
  grid.offset = static_cast<std::int64_t>(first);
  return std::nearbyint(std::ldexp(range.highest, -grid.exponent)) - first <= grid.highest_level;
}

/// The finest levels go to the values nearest zero, which keeps the error relative.
bool place_float8(Grid& grid, const ValueRange& range) {
  const double nearest_zero = std::clamp(0.0, range.lowest, range.highest);
  const double offset =
      std::ldexp(std::trunc(std::ldexp(nearest_zero, -grid.exponent - float8_spacing_bits)), float8_spacing_bits);
  grid.offset = static_cast<std::int64_t>(offset);
  return std::ldexp(range.lowest, -grid.exponent) - offset >= grid.lowest_level &&
         std::ldexp(range.highest, -grid.exponent) - offset <= grid.highest_level;
}

}  // namespace

Grid plain_grid(CodeScheme scheme, Reserved reserved) {
  switch (scheme.type) {
    case CodeType::whole8: return whole_grid(8, scheme.is_signed, reserved);
    case CodeType::whole16: return whole_grid(16, scheme.is_signed, reserved);
    case CodeType::float8:
      return {.lowest_level = -416,
              .highest_level = 416,
              .fill_code = 0xFF,
              .nan_code = 0x7F,
              .infinity_code = 0x7E,
              .minus_infinity_code = 0xFE};
    default: return {.fill_code = 0xFFFF, .nan_code = 0x7E00, .infinity_code = 0x7C00, .minus_infinity_code = 0xFC00};
  }
}

Grid choose_grid(CodeScheme scheme, const ValueRange& range, int digits) {
  Grid grid = plain_grid(scheme, range.all_finite ? Reserved::fill : Reserved::fill_and_not_finite);
  if (range.lowest > range.highest) return grid;
  const double extreme = -range.lowest > range.highest ? range.lowest : range.highest;
  if (scheme.type == CodeType::float16 && std::abs(extreme) >= first_to_overflow_float16) {
    fail<InvalidArgument>(
        "the float16 codec cannot hold {}, since its values end at 65504; use int16, which scales, or a lossless codec",
        extreme);
  }
  if (scheme.type == CodeType::float16 || extreme == 0) return grid;

  // At half the spacing of the largest values, all that the levels reach is exact, so nothing finer is needed.
  const bool is_float8 = scheme.type == CodeType::float8;
  grid.exponent = std::ilogb(extreme) - digits - (is_float8 ? float8_spacing_bits : 0);
  // Start from an exponent that is just too small.
  if (const double width = std::min(range.highest - range.lowest, std::numeric_limits<double>::max()); width > 0)
    grid.exponent = std::max(grid.exponent, std::ilogb(width) - std::ilogb(grid.highest_level - grid.lowest_level) - 1);
  while (!(is_float8 ? place_float8(grid, range) : place_whole(grid, range))) ++grid.exponent;
  return grid;
}

}  // namespace tstore
