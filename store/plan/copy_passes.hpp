// Planning a copy to other chunks, so that it takes bounded memory and decodes no chunk many times.
#pragma once

#include <vector>

#include <tstore/shape.hpp>

namespace tstore {

struct CopyPass {
  /// What it writes. Those of all passes but the last belong to a temporary tensor.
  Shape chunks;
  /// What it holds in memory at once: whole chunks that it writes, and where that fits about whole ones that it reads.
  Shape block;
};

struct CopyLimits {
  /// A block has at most so many elements, or those of one chunk.
  std::int64_t block;
  /// The sizes between which a temporary chunk is efficient.
  std::int64_t least_chunk;
  std::int64_t most_chunk;
};

/// One pass if a block can span both shapes of chunks. Otherwise, as from maps to time series, two, and for very large
/// tensors a few more. `shape` has no extent of 0.
[[nodiscard]] std::vector<CopyPass> plan_copy(const Shape& shape, const Shape& from, const Shape& to,
                                              const CopyLimits& limits);

}  // namespace tstore
