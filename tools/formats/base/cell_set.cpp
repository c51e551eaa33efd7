#include "tools/formats/base/cell_set.hpp"

#include <algorithm>

#include "tools/formats/base/packed.hpp"

namespace tstore::formats {

CellSet::CellSet(const Shape& shape, const Shape& cell, const Shape& group)
    : shape_(shape), cell_(cell), group_(group) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) counts_.push_back((shape[axis] - 1) / cell[axis] + 1);
}

void CellSet::add(const Box& box) {
  const auto add_from = [&](const auto& self, std::size_t axis, std::int64_t number) -> void {
    if (axis == shape_.size()) return numbers_.push_back(number);
    const std::int64_t last = (std::min(box.origin[axis] + box.shape[axis], shape_[axis]) - 1) / cell_[axis];
    for (std::int64_t i = box.origin[axis] / cell_[axis]; i <= last; ++i) {
      self(self, axis + 1, number * counts_[axis] + i);
    }
  };
  add_from(add_from, 0, 0);
  if (numbers_.size() > 2 * distinct_) remove_repeats();
}

void CellSet::for_each(std::int64_t limit, FunctionRef<void(const Box&)> visit) {
  remove_repeats();
  if (!group_.empty() && group_ != cell_) {
    std::ranges::sort(numbers_, {}, [&](std::int64_t number) { return std::pair(group_of(number), number); });
  }
  // Cells with consecutive numbers are neighbours along the last axis that has several.
  std::size_t axis = shape_.empty() ? 0 : shape_.size() - 1;
  while (axis > 0 && counts_[axis] == 1) --axis;
  for (auto next = numbers_.begin(); next != numbers_.end();) {
    Box run = box_of(*next++);
    for (; next != numbers_.end() && *next == next[-1] + 1 && *next % counts_[axis] != 0; ++next) {
      const Shape added = box_of(*next).shape;
      if (element_count(run.shape) + element_count(added) > limit) break;
      run.shape[axis] += added[axis];
    }
    visit(run);
  }
}

CellSet CellSet::transposed() const {
  CellSet result(reversed(shape_), reversed(cell_), reversed(group_));
  for (const std::int64_t number : numbers_) {
    const Box box = box_of(number);
    result.add({reversed(box.origin), reversed(box.shape)});
  }
  return result;
}

void CellSet::remove_repeats() {
  std::ranges::sort(numbers_);
  numbers_.erase(std::unique(numbers_.begin(), numbers_.end()), numbers_.end());
  distinct_ = numbers_.size();
}

Box CellSet::box_of(std::int64_t number) const {
  Box box{cell_, cell_};
  for (std::size_t axis = shape_.size(); axis-- > 0; number /= counts_[axis]) {
    box.origin[axis] = number % counts_[axis] * cell_[axis];
    box.shape[axis] = std::min(cell_[axis], shape_[axis] - box.origin[axis]);
  }
  return box;
}

std::int64_t CellSet::group_of(std::int64_t number) const {
  const Shape origin = box_of(number).origin;
  std::int64_t group = 0;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) group = group * counts_[axis] + origin[axis] / group_[axis];
  return group;
}

}  // namespace tstore::formats
