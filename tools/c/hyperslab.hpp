// A selection by start, count and step. Unlike a Slice, it is never cut to fit.
#pragma once

#include <tstore/tensor.hpp>

#include "mmap/base/function_ref.hpp"

namespace tstore::c {

class Hyperslab {
 public:
  Hyperslab(int ndim, const std::int64_t* start, const std::int64_t* count, const std::int64_t* step);

  [[nodiscard]] const Shape& count() const { return count_; }

  /// Calls `move` to read or write between the selection and `array`, whose shape is count(). Throws InvalidIndex, with
  /// nothing moved, unless every position lies in the tensor.
  void transfer(const Tensor& tensor, const View& array, FunctionRef<void(const Selection&, const View&)> move) const;

 private:
  /// Negative if it is no position of any tensor.
  [[nodiscard]] std::int64_t last_on(std::size_t axis) const;
  [[nodiscard]] bool fits(std::size_t axis, std::int64_t extent) const;
  void check_bounds(const Tensor& tensor) const;
  [[nodiscard]] Index index_on(std::size_t axis) const;

  Shape count_;
  Shape start_;
  Shape step_;
};

}  // namespace tstore::c
