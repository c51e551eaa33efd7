#include "store/plan/copy_passes.hpp"

#include <cmath>

#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

/// Another pass costs more than decoding twice.
constexpr double most_decodes = 2.5;

/// Whole `unit`s that span `other`, or as much of it as fits.
Shape grown_towards(const Shape& shape, const Shape& unit, const Shape& other, std::int64_t limit) {
  Shape block = unit;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const std::int64_t room = std::max<std::int64_t>(limit / element_count(block), 1);
    block[axis] = std::min(unit[axis] * std::min(divide_up(other[axis], unit[axis]), room), shape[axis]);
  }
  return block;
}

Shape common_part(Shape a, const Shape& b) {
  std::ranges::transform(a, b, a.begin(), std::ranges::min);
  return a;
}

/// Without those that come of the grids' edges not meeting, which do not grow with the tensor.
double decodes_per_chunk(const Shape& block, const Shape& chunks) {
  return static_cast<double>(element_count(chunks)) / static_cast<double>(element_count(common_part(block, chunks)));
}

/// The size of the least box that holds both.
double distance(const Shape& a, const Shape& b) {
  return static_cast<double>(element_count(a)) * decodes_per_chunk(a, b);
}

}  // namespace

std::vector<CopyPass> plan_copy(const Shape& shape, const Shape& from, const Shape& to, const CopyLimits& limits) {
  const Shape read = block_shape(shape, from, 0);
  const Shape written = block_shape(shape, to, 0);
  const std::int64_t limit = std::max({limits.block, element_count(read), element_count(written)});
  const Shape spanning = grown_towards(shape, written, read, limit);
  // Small blocks stay in the processor's cache.
  const CopyPass direct{to, block_shape(shape, spanning, limits.block / 4)};
  if (decodes_per_chunk(direct.block, read) <= most_decodes) return {direct};

  Shape between =
      common_part(grown_towards(shape, read, written, limit / 2), grown_towards(shape, written, read, limit / 2));
  if (element_count(between) < std::min({limits.least_chunk, element_count(read), element_count(written)})) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      between[axis] = std::llround(std::sqrt(static_cast<double>(read[axis]) * static_cast<double>(written[axis])));
  }
  while (element_count(between) > limits.most_chunk) {
    std::int64_t& longest = *std::ranges::max_element(between);
    longest = divide_up(longest, 2);
  }
  // Each step must be an easier one, or the plan would not end.
  const double gap = distance(read, written);
  if (distance(read, between) >= gap || distance(between, written) >= gap) return {direct};
  std::vector<CopyPass> passes = plan_copy(shape, from, between, limits);
  std::ranges::copy(plan_copy(shape, between, to, limits), std::back_inserter(passes));
  return passes;
}

}  // namespace tstore
