// Cheap estimates of how data would compress. They depend on the data alone, so encoding is repeatable.
#pragma once

#include <array>

#include "buffers/kernels/shuffle.hpp"
#include "mmap/base/wire.hpp"

namespace tstore {

/// Entropy in bits per byte, for each plane. It is 0 if the sample shows one value only, and past the last plane.
using PlaneEntropies = std::array<float, max_planes>;

struct Survey {
  PlaneEntropies of_elements;
  PlaneEntropies of_differences;
  bool differences_pay;
};

/// From a few hundred of the elements. There must be at least one, and under 2^32.
[[nodiscard]] Survey survey(DType dtype, Bytes elements);

/// Whether long stretches of the plane occur more than once, at any distance. Entropy cannot show that.
[[nodiscard]] bool has_repeats(Bytes plane);

/// Copies stretches from all over `plane` to fill `excerpt`, which is no longer than it and a multiple of 4 bytes.
void take_excerpt(Bytes plane, MutableBytes excerpt);

}  // namespace tstore
