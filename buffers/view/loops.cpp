#include "buffers/view/loops.hpp"

#include <cstdlib>

#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

bool continues(std::int64_t outer_stride, std::int64_t inner_stride, std::int64_t inner_count) {
  std::int64_t end = 0;
  return !__builtin_mul_overflow(inner_stride, inner_count, &end) && end == outer_stride;
}

}  // namespace

Loops::Loops(std::span<const CopyAxis> axes, std::int64_t from_size, std::int64_t to_size, bool join_runs)
    : panel_{.rows = {1, 0, 0}, .columns = {1, from_size, to_size}, .width = from_size} {
  if (axes.size() > max_rank) fail<InvalidArgument>("a copy has at most {} axes, not {}", max_rank, axes.size());
  if (std::ranges::any_of(axes, [](const CopyAxis& axis) { return axis.count == 0; })) {
    panel_.rows.count = 0;
    return;
  }
  for (const CopyAxis& axis : axes) {
    if (axis.count > 1) insert(axis);
  }
  merge_neighbours();

  if (join_runs && outer_count_ > 0 && outer_[0].from_stride == from_size && outer_[0].to_stride == to_size) {
    panel_.width *= remove(0).count;
  }
  if (outer_count_ > 0) panel_.columns = remove(0);
  if (outer_count_ == 0) return;

  // If the source is contiguous along another axis than the destination, the panel needs both to use whole cache lines.
  std::size_t row_axis = 0;
  if (std::abs(panel_.columns.from_stride) > panel_.width) {
    for (std::size_t axis = 0; axis < outer_count_; ++axis) {
      if (std::abs(outer_[axis].from_stride) == panel_.width) row_axis = axis;
    }
  }
  panel_.rows = remove(row_axis);
  if (panel_.rows.from_stride == -panel_.width) {
    from_start_ += (panel_.rows.count - 1) * panel_.rows.from_stride;
    to_start_ += (panel_.rows.count - 1) * panel_.rows.to_stride;
    panel_.rows = {panel_.rows.count, panel_.width, -panel_.rows.to_stride};
  }
}

void Loops::insert(CopyAxis axis) {
  if (axis.to_stride <= 0) {
    from_start_ += (axis.count - 1) * axis.from_stride;
    to_start_ += (axis.count - 1) * axis.to_stride;
    // Of several elements with one destination, only the last matters.
    if (axis.to_stride == 0) return;
    axis = {axis.count, -axis.from_stride, -axis.to_stride};
  }
  std::size_t place = outer_count_++;
  for (; place > 0 && outer_[place - 1].to_stride > axis.to_stride; --place) outer_[place] = outer_[place - 1];
  outer_[place] = axis;
}

void Loops::merge_neighbours() {
  for (std::size_t axis = 1; axis < outer_count_;) {
    CopyAxis& inner = outer_[axis - 1];
    if (continues(outer_[axis].from_stride, inner.from_stride, inner.count) &&
        continues(outer_[axis].to_stride, inner.to_stride, inner.count)) {
      inner.count *= remove(axis).count;
    } else {
      ++axis;
    }
  }
}

CopyAxis Loops::remove(std::size_t axis) {
  const CopyAxis removed = outer_[axis];
  for (--outer_count_; axis < outer_count_; ++axis) outer_[axis] = outer_[axis + 1];
  return removed;
}

}  // namespace tstore
