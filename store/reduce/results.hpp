// The types of a reduction's results, and their values from what the kernels have gathered.
#pragma once

#include <tstore/reduce.hpp>

#include "buffers/kernels/reduce.hpp"

namespace tstore {

/// NumPy's, unless one is `asked` for. Throws InvalidType.
[[nodiscard]] DType result_type(Reduction reduction, DType elements, std::optional<DType> asked);

struct Totals {
  Reduction reduction;
  /// The kernel's type.
  DType input;
  bool skips_nan;
  double ddof;
  /// Of each lane's elements, NaN included.
  std::int64_t count;
  kernels::Lanes lanes;
};

/// One for each lane, in C order.
void write_results(const Totals& totals, const View& into);

}  // namespace tstore
