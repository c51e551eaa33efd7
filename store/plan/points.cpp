#include "store/plan/points.hpp"

#include <numeric>

#include "mmap/base/fail.hpp"
#include "store/plan/blocks.hpp"
#include "store/plan/index_arrays.hpp"

namespace tstore {
namespace {

/// The order that sorts `numbers`, all below `limit`, keeping equal ones as they are.
std::vector<std::size_t> stable_order(const std::vector<std::int64_t>& numbers, std::int64_t limit) {
  std::vector<std::size_t> order(numbers.size());
  if (limit > 2 * std::ssize(numbers)) {
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(numbers[i], i); });
    return order;
  }
  std::vector<std::size_t> next(limit + 1);
  for (const std::int64_t number : numbers) ++next[number + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (std::size_t i = 0; i < numbers.size(); ++i) order[next[numbers[i]]++] = i;
  return order;
}

void reorder(std::vector<std::int64_t>& values, const std::vector<std::size_t>& order) {
  std::vector<std::int64_t> sorted(values.size());
  for (std::size_t i = 0; i < order.size(); ++i) sorted[i] = values[order[i]];
  values = std::move(sorted);
}

class Batch {
 public:
  Batch(const PointSet& set, const Shape& tensor_shape, const Geometry& geometry)
      : set_(set), tensor_shape_(tensor_shape), geometry_(geometry), position_(Shape::filled(set.shape.size(), 0)) {
    for (const std::int64_t axis : set.axes) grid_.push_back(divide_up(tensor_shape[axis], geometry.chunks[axis]));
  }

  [[nodiscard]] std::size_t size() const { return memory_offsets_.size(); }

  /// Adds the next points. Their coordinates follow, with one call of add_coordinates per axis, in order.
  void add_points(std::size_t count) {
    const std::int64_t* strides = geometry_.memory_strides.begin() + set_.result_axis;
    for (std::size_t i = 0; i < count; ++i) {
      if (exhausted_) fail<InvalidIndex>("the mask changed while it was in use");
      memory_offsets_.push_back(std::inner_product(position_.begin(), position_.end(), strides, std::int64_t{0}));
      exhausted_ = !advance(position_, set_.shape);
    }
    chunk_numbers_.resize(size());
    chunk_offsets_.resize(size());
  }

  void add_coordinates(std::size_t which, std::span<const std::int64_t> indices) {
    const auto axis = static_cast<std::size_t>(set_.axes[which]);
    const std::int64_t extent = tensor_shape_[axis];
    const std::int64_t chunk = geometry_.chunks[axis];
    const std::int64_t stride = geometry_.chunk_strides[axis];
    const std::int64_t chunks_on_axis = grid_[which];
    std::size_t point = size() - indices.size();
    for (const std::int64_t index : indices) {
      // Checked again, because the array may be shared memory that has changed.
      const std::int64_t position = position_on_axis(index, axis, extent);
      const std::int64_t coordinate = chunks_on_axis == 1 ? 0 : position / chunk;
      chunk_numbers_[point] = chunk_numbers_[point] * chunks_on_axis + coordinate;
      chunk_offsets_[point++] += (position - coordinate * chunk) * stride;
    }
  }

  std::shared_ptr<const SortedPoints> take_sorted() {
    std::vector<std::int64_t> numbers = std::exchange(chunk_numbers_, {});
    SortedPoints points{set_.axes, grid_, {}, std::exchange(chunk_offsets_, {}), std::exchange(memory_offsets_, {})};
    if (!std::ranges::is_sorted(numbers)) {
      const auto order = stable_order(numbers, element_count(grid_));
      for (auto* column : {&numbers, &points.chunk_offsets, &points.memory_offsets}) reorder(*column, order);
    }
    for (std::int64_t i = 0; i < std::ssize(numbers); ++i) {
      if (i == 0 || numbers[i] != numbers[i - 1]) points.buckets.push_back({numbers[i], i, 0});
      ++points.buckets.back().count;
    }
    return std::make_shared<const SortedPoints>(std::move(points));
  }

 private:
  const PointSet& set_;
  const Shape& tensor_shape_;
  const Geometry& geometry_;
  Shape grid_;
  Shape position_;
  bool exhausted_ = false;
  std::vector<std::int64_t> chunk_numbers_;
  std::vector<std::int64_t> chunk_offsets_;
  std::vector<std::int64_t> memory_offsets_;
};

}  // namespace

void sort_points(const PointSet& set, const Shape& tensor_shape, const Geometry& geometry, std::size_t max_points,
                 FunctionRef<void(const std::shared_ptr<const SortedPoints>&)> visit) {
  Batch batch(set, tensor_shape, geometry);
  const auto add = [&](std::size_t count, const auto& column) {
    batch.add_points(count);
    for (std::size_t which = 0; which < set.axes.size(); ++which) batch.add_coordinates(which, column(which));
    if (batch.size() >= max_points) visit(batch.take_sorted());
  };
  if (set.mask) {
    for_each_chosen(*set.mask, [&](auto columns, std::size_t count) {
      add(count, [&](std::size_t which) { return std::span(columns[which]); });
    });
  } else {
    std::vector<std::int64_t> buffer;
    for_each_run(set.shape, index_window, [&](const Box& box) {
      add(element_count(box.shape),
          [&](std::size_t which) { return load_indices(set.indices[which].crop(box), buffer); });
    });
  }
  if (batch.size() > 0) visit(batch.take_sorted());
}

}  // namespace tstore
