// The nested loops of a strided copy, reordered and merged for speed.
#pragma once

#include <tstore/shape.hpp>

#include "buffers/kernels/panel.hpp"

namespace tstore {

/// Visits each destination element of a block once, in ascending order where the source allows, a panel at a time.
class Loops {
 public:
  /// Sizes are those of one element. With `join_runs`, elements that are neighbours on both sides become one wide cell.
  Loops(std::span<const CopyAxis> axes, std::int64_t from_size, std::int64_t to_size, bool join_runs);

  /// The two innermost loops.
  [[nodiscard]] const kernels::Panel& panel() const { return panel_; }
  /// Whether the panel's first row is all there is, and starts at the block's addresses.
  [[nodiscard]] bool is_one_row() const {
    return outer_count_ == 0 && panel_.rows.count == 1 && from_start_ == 0 && to_start_ == 0;
  }

  /// Calls visit(from_offset, to_offset) for the first cell of each panel.
  template <class Visit>
  void for_each_panel(const Visit& visit) const {
    if (panel_.rows.count == 0) return;
    std::array<std::int64_t, max_rank> position;
    for (std::size_t axis = 0; axis < outer_count_; ++axis) position[axis] = 0;
    std::int64_t from = from_start_;
    std::int64_t to = to_start_;
    while (true) {
      visit(from, to);
      std::size_t axis = 0;
      for (; axis < outer_count_ && position[axis] == outer_[axis].count - 1; ++axis) {
        from -= position[axis] * outer_[axis].from_stride;
        to -= position[axis] * outer_[axis].to_stride;
        position[axis] = 0;
      }
      if (axis == outer_count_) return;
      ++position[axis];
      from += outer_[axis].from_stride;
      to += outer_[axis].to_stride;
    }
  }

 private:
  void insert(CopyAxis axis);
  void merge_neighbours();
  CopyAxis remove(std::size_t axis);

  kernels::Panel panel_;
  std::int64_t from_start_ = 0;
  std::int64_t to_start_ = 0;
  std::size_t outer_count_ = 0;
  std::array<CopyAxis, max_rank> outer_;  ///< Innermost first.
};

}  // namespace tstore
