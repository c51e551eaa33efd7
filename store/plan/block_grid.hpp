// Cutting the result of a selection into blocks that end where the tensor's chunks do.
#pragma once

#include "store/plan/resolve.hpp"

namespace tstore {

class BlockGrid {
 public:
  /// Equal blocks, but for those at the edges.
  BlockGrid(const Shape& shape, const Shape& block);
  /// Each block is the part in one chunk, or in as many as fit `max_elements`. A mapped tensor has no `chunks`.
  BlockGrid(const Resolved& selection, const Shape& chunks, std::int64_t max_elements);

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// How many blocks lie along each axis.
  [[nodiscard]] const Shape& counts() const { return counts_; }
  /// No block exceeds it.
  [[nodiscard]] const Shape& block() const { return block_; }
  [[nodiscard]] Box box(const Shape& position) const;
  /// The position on `axis` of the blocks that have that index.
  [[nodiscard]] std::int64_t position_of(std::size_t axis, std::int64_t index) const;

 private:
  /// Index i of an axis lies in block (phase + i * step) / span.
  struct Ruler {
    std::int64_t phase = 0;
    std::int64_t step = 1;
    std::int64_t span = 1;
  };

  void count_blocks();

  Shape shape_;
  std::vector<Ruler> rulers_;
  Shape counts_;
  Shape block_;
};

/// The position of the nth cell of a grid, in C order.
[[nodiscard]] Shape position_at(std::int64_t number, const Shape& counts);

/// The part of a selection that gives one box of its result. The selection has no mask; see expand_masks().
[[nodiscard]] Resolved crop(const Resolved& selection, const Box& box);

}  // namespace tstore
