// The written parts of a sparse array, at eight bytes each.
#pragma once

#include <vector>

#include <tstore/shape.hpp>

#include "mmap/base/function_ref.hpp"

namespace tstore::formats {

/// Some of the cells of a regular grid over an array.
class CellSet {
 public:
  /// Neither has an extent of 0. The cells within one `group`, such as a shard, are visited together.
  CellSet(const Shape& shape, const Shape& cell, const Shape& group = {});

  /// Adds each cell that meets a box. The box is not empty, and starts within the array.
  void add(const Box& box);
  /// Visits each cell once, cut off at the array's edges. Neighbours are joined into boxes of up to `limit` elements.
  void for_each(std::int64_t limit, FunctionRef<void(const Box&)> visit);
  /// The same cells of the array whose axes are reversed.
  [[nodiscard]] CellSet transposed() const;

 private:
  void remove_repeats();
  [[nodiscard]] Box box_of(std::int64_t number) const;
  [[nodiscard]] std::int64_t group_of(std::int64_t number) const;

  Shape shape_;
  Shape cell_;
  Shape group_;
  /// The number of cells along each axis.
  Shape counts_;
  /// Cells are numbered in C order.
  std::vector<std::int64_t> numbers_;
  std::size_t distinct_ = 0;
};

}  // namespace tstore::formats
