// Kernels that convert packed elements.
#pragma once

#include <tstore/dtype.hpp>

namespace tstore::kernels {

/// Converts as Cast::saturate does, and returns whether Cast::checked accepts every value. Addresses need no alignment.
using ConvertKernel = bool (*)(const std::byte* from, std::byte* to, std::int64_t count);

/// Most pairs of types have no kernel of their own, and go through wider types in a way that rounds only once.
struct Hop {
  ConvertKernel kernel;
  DType reaches;
};
inline constexpr std::size_t max_hops = 3;

/// The first step between two different types.
[[nodiscard]] Hop first_hop(DType from, DType to);

/// For a type of more than one byte.
[[nodiscard]] ConvertKernel byte_swap_kernel(DType dtype);

}  // namespace tstore::kernels
