// The running results of a reduction for some of its outputs.
#pragma once

#include <tstore/reduce.hpp>

#include "buffers/kernels/reduce.hpp"
#include "buffers/memory/scratch.hpp"

namespace tstore {

/// What one reduction does with its elements. Threads may share it.
struct Recipe {
  /// Throws InvalidIndex for a bad axis, InvalidType, or InvalidArgument for an extreme of no elements.
  Recipe(Reduction reduction, DType elements, const Shape& shape, const ReduceOptions& options);

  [[nodiscard]] std::int64_t bytes_per_output() const { return kernel.planes * kernel.lane_bytes; }

  Reduction reduction;
  bool skips_nan;
  double ddof;
  Shape kept_axes;
  Shape reduced_axes;
  /// How many elements go into each output.
  std::int64_t count;
  DType result;
  /// What the elements are converted to for the kernel.
  DType input;
  kernels::FoldKernel kernel;
};

/// The values at `axes`.
[[nodiscard]] Shape on_axes(const Shape& values, const Shape& axes);

/// For one thread at a time. It borrows the recipe.
class Accumulator {
 public:
  Accumulator(const Recipe& recipe, std::int64_t outputs);

  /// `block` has all axes, and on the kept ones as many elements as there are outputs.
  void add(const View& block);
  void merge(const Accumulator& later);
  /// Takes the elements that were not added to be `fill`, and writes the results, in C order.
  void finish(const std::optional<View>& fill, const View& into);

 private:
  [[nodiscard]] kernels::Lanes lanes(std::int64_t first = 0) const;
  void clear();
  void add_rows(std::int64_t first, const kernels::Rows& rows);
  void add_repeated(const View& element, std::int64_t times);

  const Recipe* recipe_;
  std::int64_t outputs_;
  std::int64_t plane_stride_;
  Scratch planes_;
  /// For each output.
  std::int64_t added_ = 0;
  /// More lanes, for rows too narrow to fill vectors.
  std::unique_ptr<Accumulator> wide_;
};

}  // namespace tstore
