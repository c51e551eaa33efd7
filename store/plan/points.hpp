// Sorting the points of index arrays and masks by chunk.
#pragma once

#include "mmap/base/function_ref.hpp"
#include "store/plan/resolve.hpp"

namespace tstore {

/// How a tensor is cut up, and where the caller's memory has each element of the result.
struct Geometry {
  const Shape& chunks;
  Shape chunk_strides;
  const Shape& memory_strides;
};

/// Points grouped by chunk. Within a chunk they keep their order, so the last of repeated points still wins.
struct SortedPoints {
  struct Bucket {
    /// The chunk's number, in C order, in the grid over `axes`.
    std::int64_t chunk;
    std::int64_t first;
    std::int64_t count;
  };
  Shape axes;
  Shape grid;
  std::vector<Bucket> buckets;
  std::vector<std::int64_t> chunk_offsets;
  std::vector<std::int64_t> memory_offsets;
};

/// Visits the points of `set` in order, in batches of about `max_points`.
void sort_points(const PointSet& set, const Shape& tensor_shape, const Geometry& geometry, std::size_t max_points,
                 FunctionRef<void(const std::shared_ptr<const SortedPoints>&)> visit);

}  // namespace tstore
