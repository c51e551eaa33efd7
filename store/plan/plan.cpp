#include "store/plan/plan.hpp"

#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

using Points = std::shared_ptr<const SortedPoints>;

constexpr std::size_t points_per_plan = 1 << 20;

/// With a step of a chunk or more, each position has a chunk to itself. Otherwise no chunk in between is skipped.
bool is_sparse(const Plan::Range& range) { return range.positions.step >= range.chunk_extent; }

std::int64_t bucket_count(const Plan::Factor& factor) {
  if (const auto* points = std::get_if<Points>(&factor)) return std::ssize((*points)->buckets);
  const auto& range = std::get<Plan::Range>(factor);
  const auto [start, step, count] = range.positions;
  return is_sparse(range) ? count : (start + (count - 1) * step) / range.chunk_extent - start / range.chunk_extent + 1;
}

std::int64_t chunk_of(const Plan::Range& range, std::int64_t bucket) {
  const auto [start, step, count] = range.positions;
  return is_sparse(range) ? (start + bucket * step) / range.chunk_extent : start / range.chunk_extent + bucket;
}

void add_loop(Piece& piece, const Plan::Range& range, std::int64_t bucket) {
  const auto [start, step, count] = range.positions;
  const std::int64_t origin = chunk_of(range, bucket) * range.chunk_extent;
  const std::int64_t first = origin <= start ? 0 : divide_up(origin - start, step);
  const std::int64_t end = std::min(count, divide_up(origin + range.chunk_extent - start, step));
  piece.chunk_offset += (start + first * step - origin) * range.chunk_stride;
  piece.memory_offset += first * range.memory_stride;
  if (end - first > 1) piece.add({end - first, {.stride = step * range.chunk_stride}, {.stride = range.memory_stride}});
}

void add_loop(Piece& piece, const Points& points, std::int64_t bucket) {
  const auto [chunk, first, count] = points->buckets[bucket];
  piece.add({count, {&points->chunk_offsets[first]}, {&points->memory_offsets[first]}});
}

void place(Shape& coordinates, const Plan::Range& range, std::int64_t bucket) {
  coordinates[range.axis] = chunk_of(range, bucket);
}

void place(Shape& coordinates, const Points& points, std::int64_t bucket) {
  std::int64_t chunk = points->buckets[bucket].chunk;
  for (std::size_t i = points->axes.size(); i-- > 0; chunk /= points->grid[i]) {
    coordinates[points->axes[i]] = chunk % points->grid[i];
  }
}

std::optional<std::int64_t> find_bucket(const Plan::Range& range, const Shape& coordinates) {
  const auto [start, step, count] = range.positions;
  const std::int64_t origin = coordinates[range.axis] * range.chunk_extent;
  const std::int64_t first = origin <= start ? 0 : divide_up(origin - start, step);
  if (first >= count || (start + first * step) / range.chunk_extent != coordinates[range.axis]) return std::nullopt;
  return is_sparse(range) ? first : coordinates[range.axis] - start / range.chunk_extent;
}

std::optional<std::int64_t> find_bucket(const Points& points, const Shape& coordinates) {
  std::int64_t chunk = 0;
  for (std::size_t i = 0; i < points->axes.size(); ++i) chunk = chunk * points->grid[i] + coordinates[points->axes[i]];
  const auto found = std::ranges::lower_bound(points->buckets, chunk, {}, &SortedPoints::Bucket::chunk);
  if (found == points->buckets.end() || found->chunk != chunk) return std::nullopt;
  return found - points->buckets.begin();
}

std::int64_t first_axis(const Plan::Factor& factor) {
  if (const auto* points = std::get_if<Points>(&factor)) return (*points)->axes.empty() ? -1 : (*points)->axes[0];
  return static_cast<std::int64_t>(std::get<Plan::Range>(factor).axis);
}

/// A descending range becomes an ascending one over memory that runs backwards.
Plan::Range ascending(const AxisRange& selected, const Geometry& geometry, std::int64_t& memory_offset) {
  Plan::Range range{selected.axis, selected.positions, geometry.chunks[selected.axis],
                    geometry.chunk_strides[selected.axis],
                    selected.result_axis ? geometry.memory_strides[*selected.result_axis] : 0};
  auto& [start, step, count] = range.positions;
  if (step < 0) {
    start += (count - 1) * step;
    step = -step;
    memory_offset += (count - 1) * range.memory_stride;
    range.memory_stride = -range.memory_stride;
  }
  return range;
}

}  // namespace

Plan::Plan(std::size_t rank, std::vector<Factor> factors, std::int64_t memory_offset)
    : rank_(rank), factors_(std::move(factors)), memory_offset_(memory_offset) {
  std::ranges::sort(factors_, {}, first_axis);
  for (const Factor& factor : factors_) size_ *= bucket_count(factor);
}

template <class Visit>
void Plan::for_each_bucket(std::int64_t number, const Visit& visit) const {
  std::int64_t inner = size_;
  for (const Factor& factor : factors_) {
    inner /= bucket_count(factor);
    std::visit([&](const auto& value) { visit(value, number / inner); }, factor);
    number %= inner;
  }
}

Shape Plan::coordinates(std::int64_t number) const {
  Shape coordinates = Shape::filled(rank_, 0);
  for_each_bucket(number, [&](const auto& factor, std::int64_t bucket) { place(coordinates, factor, bucket); });
  return coordinates;
}

std::optional<std::int64_t> Plan::find(const Shape& coordinates) const {
  std::int64_t number = 0;
  for (const Factor& factor : factors_) {
    const auto bucket = std::visit([&](const auto& value) { return find_bucket(value, coordinates); }, factor);
    if (!bucket) return std::nullopt;
    number = number * bucket_count(factor) + *bucket;
  }
  return number;
}

Piece Plan::piece(std::int64_t number) const {
  Piece piece{.memory_offset = memory_offset_};
  for_each_bucket(number, [&](const auto& factor, std::int64_t bucket) { add_loop(piece, factor, bucket); });
  return piece;
}

std::size_t Plan::footprint() const {
  std::size_t bytes = sizeof(Plan) + factors_.capacity() * sizeof(Factor);
  for (const Factor& factor : factors_) {
    if (const auto* points = std::get_if<Points>(&factor)) {
      bytes += sizeof(SortedPoints) + (*points)->buckets.capacity() * sizeof(SortedPoints::Bucket) +
               2 * (*points)->memory_offsets.capacity() * sizeof(std::int64_t);
    }
  }
  return bytes;
}

void for_each_plan(const Resolved& selection, const Shape& chunks, std::size_t item_size, const Shape& memory_strides,
                   FunctionRef<void(const PlanPointer&)> visit) {
  if (element_count(selection.result_shape) == 0) return;
  const Geometry geometry{chunks, c_strides(chunks, item_size), memory_strides};
  const auto& sets = selection.point_sets;

  std::vector<Plan::Factor> factors;
  factors.reserve(selection.ranges.size() + sets.size());
  std::int64_t memory_offset = 0;
  for (const AxisRange& range : selection.ranges) factors.emplace_back(ascending(range, geometry, memory_offset));
  if (sets.empty()) return visit(std::make_shared<const Plan>(chunks.size(), std::move(factors), memory_offset));

  // Only the largest set is taken in batches. The result is that many times the size of the others.
  const PointSet& largest =
      *std::ranges::max_element(sets, {}, [](const PointSet& set) { return element_count(set.shape); });
  for (const PointSet& set : sets) {
    if (&set == &largest) continue;
    sort_points(set, selection.tensor_shape, geometry, SIZE_MAX,
                [&](const Points& points) { factors.emplace_back(points); });
  }
  sort_points(largest, selection.tensor_shape, geometry, points_per_plan, [&](const Points& points) {
    std::vector<Plan::Factor> all = factors;
    all.emplace_back(points);
    visit(std::make_shared<const Plan>(chunks.size(), std::move(all), memory_offset));
  });
}

}  // namespace tstore
