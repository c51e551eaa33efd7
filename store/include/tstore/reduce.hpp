// Sums, means and extremes of arrays of any size, in bounded memory and on all cores.
#pragma once

#include <functional>

#include <tstore/view.hpp>

namespace tstore {

/// NumPy's, with its result types. Sums of integers wrap around at 64 bits. Floats are summed in at least twice their
/// own precision, and rounded once. No result depends on the number of threads.
enum class Reduction { sum, mean, var, std, min, max, any, all };

/// Some axes, of which a negative one counts from the end, or else all. `{0}` is the first.
struct Axes : std::optional<Shape> {
  using optional::optional;
  Axes(std::initializer_list<std::int64_t> axes) : optional(Shape(axes)) {}
};

struct ReduceOptions {
  Axes axes = std::nullopt;
  /// Leaves those axes in the result, with extent 1.
  bool keepdims = false;
  /// Leaves out NaN and NaT, as numpy.nanmean and its like do. It means nothing to any and all.
  bool skip_nan = false;
  /// var and std divide by the count less this.
  double ddof = 0;
  /// The floating or complex type of a sum, mean, var or std of numbers, in place of NumPy's choice.
  std::optional<DType> dtype = std::nullopt;
  /// Where the result goes, in place of new memory. It has the result's shape and type.
  std::optional<View> into = std::nullopt;
};

/// An array that is in no store, such as one computed from tensors.
struct BlockArray {
  DType dtype;
  Shape shape;
  /// It is read in the cells of a grid of this shape.
  Shape block;
  /// Gives one cell. Many threads call it at once.
  std::function<View(const Box&)> read;
  /// As in OpenOptions.
  unsigned threads = 0;
};

/// As Tensor::reduce.
[[nodiscard]] View reduce(Reduction reduction, const BlockArray& array, const ReduceOptions& options = {});

}  // namespace tstore
