#include "store/plan/block_grid.hpp"

#include "store/plan/blocks.hpp"

namespace tstore {

BlockGrid::BlockGrid(const Shape& shape, const Shape& block) : shape_(shape) {
  for (const std::int64_t extent : block) rulers_.push_back({.span = extent});
  count_blocks();
}

BlockGrid::BlockGrid(const Resolved& selection, const Shape& chunks, std::int64_t max_elements)
    : shape_(selection.result_shape), rulers_(shape_.size()) {
  Shape unit = Shape::filled(shape_.size(), 1);
  for (const auto& [axis, positions, result_axis] : selection.ranges) {
    const std::int64_t step = std::abs(positions.step);
    if (!result_axis || chunks.empty() || step >= chunks[axis]) continue;
    const std::int64_t offset = positions.start % chunks[axis];
    rulers_[*result_axis] = {positions.step > 0 ? offset : chunks[axis] - 1 - offset, step, chunks[axis]};
    unit[*result_axis] = divide_up(chunks[axis], step);
  }
  const Shape block = block_shape(shape_, unit, max_elements);
  const bool joins_chunks = element_count(block) <= max_elements;
  for (std::size_t axis = 0; joins_chunks && axis < shape_.size(); ++axis) {
    if (block[axis] >= shape_[axis]) {
      rulers_[axis] = {.span = block[axis]};
    } else {
      rulers_[axis].span *= block[axis] / unit[axis];
    }
  }
  count_blocks();
}

void BlockGrid::count_blocks() {
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    counts_.push_back(shape_[axis] == 0 ? 0 : position_of(axis, shape_[axis] - 1) + 1);
    block_.push_back(std::clamp<std::int64_t>(shape_[axis], 1, divide_up(rulers_[axis].span, rulers_[axis].step)));
  }
}

std::int64_t BlockGrid::position_of(std::size_t axis, std::int64_t index) const {
  const auto [phase, step, span] = rulers_[axis];
  return (phase + index * step) / span;
}

Box BlockGrid::box(const Shape& position) const {
  Box box;
  for (std::size_t axis = 0; axis < shape_.size(); ++axis) {
    const Ruler& ruler = rulers_[axis];
    const auto start_of = [&](std::int64_t block) {
      return block == 0               ? 0
             : block == counts_[axis] ? shape_[axis]
                                      : divide_up(block * ruler.span - ruler.phase, ruler.step);
    };
    box.origin.push_back(start_of(position[axis]));
    box.shape.push_back(start_of(position[axis] + 1) - box.origin[axis]);
  }
  return box;
}

Shape position_at(std::int64_t number, const Shape& counts) {
  Shape position = counts;
  for (std::size_t axis = counts.size(); axis-- > 0; number /= counts[axis]) position[axis] = number % counts[axis];
  return position;
}

Resolved crop(const Resolved& selection, const Box& box) {
  Resolved part = selection;
  part.result_shape = box.shape;
  for (auto& [axis, positions, result_axis] : part.ranges) {
    if (!result_axis) continue;
    const std::int64_t count = box.shape[*result_axis];
    positions = {positions.start + box.origin[*result_axis] * positions.step, count > 1 ? positions.step : 1, count};
  }
  for (PointSet& set : part.point_sets) {
    const auto own_axes = [&](const Shape& all) {
      return Shape(std::span(all).subspan(set.result_axis, set.shape.size()));
    };
    set.shape = own_axes(box.shape);
    for (View& indices : set.indices) indices = indices.crop({own_axes(box.origin), set.shape});
  }
  return part;
}

}  // namespace tstore
