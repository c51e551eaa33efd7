// Where the lossy codecs put their codes.
//
// Whatever the range, each value is rounded to a multiple of a power of two. It is then a multiple of every smaller
// one too, so only a coarser step than it has ever met can move it again, and all its moves add up to less than the
// coarsest step. That is why rewriting part of a chunk does not make the rest drift.
#pragma once

#include "buffers/kernels/quantize.hpp"

namespace tstore {

/// One lossy codec's codes. The numbers are part of the stored format.
struct CodeScheme {
  kernels::CodeType type;
  bool is_signed = false;
};

/// Codes are reserved for the fill value alone, or for NaN and the infinities too.
enum class Reserved : std::uint8_t { fill = 1, fill_and_not_finite = 4 };

/// The levels and reserved codes, with no scale or offset. Float codes always reserve all four.
[[nodiscard]] kernels::Grid plain_grid(CodeScheme scheme, Reserved reserved);

/// The finest grid that covers `range`, whose values have `digits` bits of precision. Throws InvalidArgument if there
/// is none, which only happens to float16.
[[nodiscard]] kernels::Grid choose_grid(CodeScheme scheme, const kernels::ValueRange& range, int digits);

}  // namespace tstore
