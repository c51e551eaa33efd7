// Kernels that fold the rows of a matrix into one running result for each column.
#pragma once

#include <cstddef>

#include <tstore/dtype.hpp>

namespace tstore::kernels {

/// The running results of neighbouring columns, as one array for each of their fields.
struct Lanes {
  std::byte* data;
  std::int64_t plane_stride;
};

/// Packed rows of `width` elements, which need no alignment.
struct Rows {
  const std::byte* data;
  std::int64_t count;
  std::int64_t width;
};

/// What a lane holds, plane by plane. A complex number takes two neighbouring doubles wherever a real takes one.
enum class Fold {
  /// Of integers, a uint64 that wraps. Of durations, that and the number that are not NaT. Of floats, a double; then
  /// for 64-bit ones what rounding took from it; then, if NaN is skipped, the number of others.
  sum,
  /// Doubles: the count, the mean as an origin and an offset, the sum of squared distances from it, and for 64-bit
  /// floats what rounding took from that.
  moments,
  /// One element.
  least,
  greatest,
};

/// Each column's result depends on the order of its rows and on how they are divided among calls, and on nothing else.
struct FoldKernel {
  std::int64_t planes;
  /// Of one lane in one plane.
  std::int64_t lane_bytes;
  /// What each plane of an empty lane holds.
  std::array<std::byte, 16> start;
  void (*add)(Lanes lanes, Rows rows);
  void (*merge)(Lanes into, Lanes from, std::int64_t width);
};

/// `dtype` is none of the floats of under 32 bits, and for moments no integer or time. For bools, any byte but 0 is
/// true.
[[nodiscard]] FoldKernel fold_kernel(Fold fold, DType dtype, bool skips_nan);

}  // namespace tstore::kernels
