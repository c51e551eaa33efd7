// Spreading a reduction over threads, so that their number does not change its result.
#pragma once

#include <tstore/reduce.hpp>

#include "store/reduce/block_source.hpp"

namespace tstore {

[[nodiscard]] View run_reduction(Reduction reduction, BlockSource& source, const ReduceOptions& options,
                                 unsigned threads);

}  // namespace tstore
