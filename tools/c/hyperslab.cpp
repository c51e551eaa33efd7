#include "tools/c/hyperslab.hpp"

#include "mmap/base/text.hpp"
#include "tools/c/arguments.hpp"

namespace tstore::c {

Hyperslab::Hyperslab(int ndim, const std::int64_t* start, const std::int64_t* count, const std::int64_t* step)
    : count_(extents_from(ndim, count, "count")),
      start_(start == nullptr ? Shape::filled(count_.size(), 0) : shape_from(ndim, start, "start")),
      step_(step == nullptr ? Shape::filled(count_.size(), 1) : shape_from(ndim, step, "step")) {
  if (std::ranges::count(step_, 0) > 0)
    fail<InvalidArgument>("the argument 'step' is {}, and cannot have 0", to_string(step_));
}

// Comparing with the shape first would race with a resize, and make a transaction conflict with every append. So the
// selection is put in a form that the store itself refuses if it does not fit, and the shape only explains a failure.
void Hyperslab::transfer(const Tensor& tensor, const View& array,
                         FunctionRef<void(const Selection&, const View&)> move) const {
  std::vector<Index> indices;
  View moved = array;
  for (std::size_t axis = 0; axis < count_.size(); ++axis) {
    if (count_[axis] == 0 || !fits(axis, INT64_MAX)) check_bounds(tensor);
    indices.push_back(index_on(axis));
    if (count_[axis] == 1) moved = moved.take(moved.ndim() - (count_.size() - axis), 0);
  }
  try {
    move(Selection(std::move(indices)), moved);
  } catch (const InvalidArgument&) {
    check_bounds(tensor);
    throw;
  }
}

std::int64_t Hyperslab::last_on(std::size_t axis) const {
  std::int64_t last = 0;
  const bool overflows =
      __builtin_mul_overflow(count_[axis] - 1, step_[axis], &last) || __builtin_add_overflow(last, start_[axis], &last);
  return overflows ? -1 : last;
}

bool Hyperslab::fits(std::size_t axis, std::int64_t extent) const {
  if (count_[axis] == 0) return start_[axis] >= 0 && start_[axis] <= extent;
  return std::min(start_[axis], last_on(axis)) >= 0 && std::max(start_[axis], last_on(axis)) < extent;
}

void Hyperslab::check_bounds(const Tensor& tensor) const {
  // The store refuses these whatever the selection is, and says why.
  if (tensor.is_ragged()) return;
  const Shape shape = tensor.shape();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (fits(axis, shape[axis])) continue;
    fail<InvalidIndex>("'start' {}, 'count' {} and 'step' {} reach outside axis {} of {}, whose shape is {}",
                       to_string(start_), to_string(count_), to_string(step_), axis, quote(tensor.name()),
                       to_string(shape));
  }
}

// A slice that ends right after its last position gets shorter if it is cut, and then differs from the array. An extent
// of 1 would be broadcast to what is left, so that is an integer, which the store checks.
Index Hyperslab::index_on(std::size_t axis) const {
  if (count_[axis] == 0 || !fits(axis, INT64_MAX)) return Slice{0, 0};
  if (count_[axis] == 1) return start_[axis];
  const std::int64_t stop = last_on(axis) + (step_[axis] > 0 ? 1 : -1);
  return Slice{start_[axis], stop < 0 ? std::nullopt : std::optional(stop), step_[axis]};
}

}  // namespace tstore::c
