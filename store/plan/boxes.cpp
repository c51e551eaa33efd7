#include "store/plan/boxes.hpp"

#include <algorithm>

namespace tstore {
namespace {

std::int64_t end_on(std::size_t axis, const Box& box) { return box.origin[axis] + box.shape[axis]; }

}  // namespace

Box overlap_of(const Box& a, const Box& b) {
  Box both = a;
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    both.origin[axis] = std::max(a.origin[axis], b.origin[axis]);
    both.shape[axis] = std::max<std::int64_t>(std::min(end_on(axis, a), end_on(axis, b)) - both.origin[axis], 0);
  }
  return both;
}

void widen(std::optional<Box>& box, const Box& other) {
  if (!box) box = other;
  for (std::size_t axis = 0; axis < other.shape.size(); ++axis) {
    const std::int64_t end = std::max(end_on(axis, *box), end_on(axis, other));
    box->origin[axis] = std::min(box->origin[axis], other.origin[axis]);
    box->shape[axis] = end - box->origin[axis];
  }
}

Box bounds_of(const Resolved& selection) {
  Box box = whole_of(selection.tensor_shape);
  for (const AxisRange& range : selection.ranges) {
    const auto [start, step, count] = range.positions;
    box.origin[range.axis] = std::min(start, start + (count - 1) * step);
    box.shape[range.axis] = (count - 1) * std::abs(step) + 1;
  }
  return box;
}

void append_joining(std::vector<Box>& boxes, const Box& box) {
  boxes.push_back(box);
  for (; boxes.size() > 1; boxes.pop_back()) {
    std::optional both = boxes[boxes.size() - 2];
    const std::int64_t elements = element_count(both->shape) + element_count(boxes.back().shape);
    widen(both, boxes.back());
    if (element_count(both->shape) != elements) return;
    boxes[boxes.size() - 2] = *both;
  }
}

}  // namespace tstore
