#include "store/plan/blocks.hpp"

namespace tstore {

bool advance(Shape& position, const Shape& extents) {
  for (std::size_t axis = position.size(); axis-- > 0;) {
    if (++position[axis] < extents[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

Shape block_shape(const Shape& shape, const Shape& unit, std::int64_t max_elements) {
  Shape block;
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    block.push_back(std::clamp<std::int64_t>(shape[axis], 1, unit[axis]));
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t room = max_elements / (element_count(block) / block[axis]);
    const bool fits = room >= shape[axis];
    block[axis] = std::max(block[axis], fits ? shape[axis] : room - room % unit[axis]);
    if (!fits) break;
  }
  return block;
}

Box grid_cell(const Shape& shape, const Shape& block, const Shape& position) {
  Box box;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    box.origin.push_back(position[axis] * block[axis]);
    box.shape.push_back(std::min(block[axis], shape[axis] - box.origin[axis]));
  }
  return box;
}

void for_each_run(const Shape& shape, std::int64_t max_elements, FunctionRef<void(const Box&)> visit) {
  if (element_count(shape) == 0) return;
  const Shape block = block_shape(shape, Shape::filled(shape.size(), 1), max_elements);
  Shape grid;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) grid.push_back(divide_up(shape[axis], block[axis]));
  Shape position = Shape::filled(shape.size(), 0);
  do {
    visit(grid_cell(shape, block, position));
  } while (advance(position, grid));
}

}  // namespace tstore
