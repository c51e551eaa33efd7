#include "store/plan/resolve.hpp"

#include "mmap/base/fail.hpp"
#include "store/plan/index_arrays.hpp"

namespace tstore {
namespace {

std::size_t axes_taken_by(const Index& item) {
  if (const auto* mask = std::get_if<Mask>(&item)) return mask->chosen.ndim();
  return std::holds_alternative<Ellipsis>(item) || std::holds_alternative<NewAxis>(item) ? 0 : 1;
}

bool is_array(const Index& item) {
  const auto* indices = std::get_if<Indices>(&item);
  return (indices != nullptr && indices->positions.ndim() > 0) || std::holds_alternative<Mask>(item);
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape both = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::int64_t& extent = both[both.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] != 1 && shorter[axis] != extent) {
      fail<InvalidIndex>("index arrays of shapes {} and {} cannot be broadcast together", to_string(a), to_string(b));
    }
  }
  return both;
}

void expand_mask(PointSet& set) {
  for (std::size_t i = 0; i < set.axes.size(); ++i) set.indices.push_back(View::uninitialized(DType::int64, set.shape));
  std::size_t done = 0;
  for_each_chosen(*set.mask, [&](auto columns, std::size_t count) {
    if (std::cmp_greater(done + count, set.shape[0])) fail<InvalidIndex>("the mask changed while it was in use");
    for (std::size_t i = 0; i < columns.size(); ++i)
      std::ranges::copy(columns[i], &set.indices[i].span<std::int64_t>()[done]);
    done += count;
  });
  set.mask.reset();
}

class Resolver {
 public:
  Resolver(const Selection& selection, const Shape& shape) : outer_(selection.is_outer()), shape_(shape) {
    resolved_.tensor_shape = shape;
    resolved_.ranges.reserve(shape.size());
    const std::size_t unmentioned = count_unmentioned_axes(selection.items());
    for (const Index& item : selection.items()) {
      track_placement(item);
      if (std::holds_alternative<Ellipsis>(item)) {
        for (std::size_t i = 0; i < unmentioned; ++i) add(Slice{});
      }
      std::visit([&](const auto& value) { add(value); }, static_cast<const Index::variant&>(item));
    }
    while (axis_ < shape.size()) add(Slice{});
    if (!outer_ && !resolved_.point_sets.empty()) join_point_sets();
    static_cast<void>(element_count(resolved_.result_shape));
  }

  Resolved finish() { return std::move(resolved_); }

 private:
  [[nodiscard]] std::size_t count_unmentioned_axes(const std::vector<Index>& items) const {
    std::size_t taken = 0;
    std::size_t ellipses = 0;
    for (const Index& item : items) {
      taken += axes_taken_by(item);
      ellipses += std::holds_alternative<Ellipsis>(item) ? 1 : 0;
    }
    if (ellipses > 1) fail<InvalidIndex>("an index can only have a single ellipsis ('...')");
    if (taken > shape_.size())
      fail<InvalidIndex>("too many indices: shape {} has {} axes, but {} were indexed", to_string(shape_),
                         shape_.size(), taken);
    return shape_.size() - taken;
  }

  // NumPy puts the points' axes where the arrays and integers stand if those are adjacent, and otherwise first.
  void track_placement(const Index& item) {
    const bool advanced =
        is_array(item) || std::holds_alternative<std::int64_t>(item) || std::holds_alternative<Indices>(item);
    if (advanced && !previous_advanced_) points_axis_ = points_axis_ ? 0 : resolved_.result_shape.size();
    previous_advanced_ = advanced;
  }

  static void add(Ellipsis) {}
  void add(NewAxis) { add_result_axis(1); }

  void add(std::int64_t index) {
    if (index < 0) depend_on_extent(axis_);
    resolved_.ranges.push_back({axis_, {position_on_axis(index, axis_, shape_[axis_]), 1, 1}, std::nullopt});
    ++axis_;
  }

  void add(const Slice& slice) {
    const auto inside = [&](std::optional<std::int64_t> bound, std::int64_t last) {
      return bound && *bound >= 0 && *bound <= last;
    };
    const std::int64_t extent = shape_[axis_];
    const bool fixed = slice.step > 0 ? inside(slice.stop, extent) && slice.start.value_or(0) >= 0
                                      : inside(slice.start, extent - 1) && slice.stop.value_or(0) >= 0;
    if (!fixed) depend_on_extent(axis_);
    resolved_.ranges.push_back({axis_++, slice.on_axis(extent), resolved_.result_shape.size()});
    add_result_axis(resolved_.ranges.back().positions.count);
  }

  void add(const Indices& indices) {
    const View& positions = indices.positions;
    const DTypeKind kind = kind_of(positions.dtype());
    if (kind != DTypeKind::signed_integer && kind != DTypeKind::unsigned_integer) {
      fail<InvalidIndex>("an index array must hold integers, not {}", to_string(positions.dtype()));
    }
    if (positions.ndim() == 0) return add(positions.copy(DType::int64, Cast::saturate).item<std::int64_t>());
    add_points({.axes = {static_cast<std::int64_t>(axis_++)}, .indices = {positions}, .shape = positions.shape()});
  }

  void add(const Mask& mask) {
    const View& chosen = mask.chosen;
    if (chosen.dtype() != DType::boolean)
      fail<InvalidIndex>("a mask must hold bool, not {}", to_string(chosen.dtype()));
    PointSet set{.mask = chosen, .shape = {count_chosen(chosen)}};
    for (const std::int64_t extent : chosen.shape()) {
      if (extent != shape_[axis_] && extent != 0) {
        fail<InvalidIndex>("axis {} has size {}, but the mask on it has size {}", axis_, shape_[axis_], extent);
      }
      depend_on_extent(axis_);
      set.axes.push_back(static_cast<std::int64_t>(axis_++));
    }
    add_points(std::move(set));
  }

  void add_points(PointSet set) {
    if (outer_) {
      check_bounds(set);
      set.result_axis = resolved_.result_shape.size();
      for (const std::int64_t extent : set.shape) add_result_axis(extent);
    }
    resolved_.point_sets.push_back(std::move(set));
  }

  void join_point_sets() {
    auto& sets = resolved_.point_sets;
    Shape shape;
    for (const PointSet& set : sets) shape = broadcast_shapes(shape, set.shape);
    if (element_count(shape) > 0) {
      for (const PointSet& set : sets) check_bounds(set);
    }
    if (sets.size() > 1) {
      PointSet joined{.shape = shape};
      for (PointSet& set : sets) {
        if (set.mask) expand_mask(set);
        for (const std::int64_t axis : set.axes) joined.axes.push_back(axis);
        for (const View& indices : set.indices) joined.indices.push_back(indices.broadcast_to(shape));
      }
      sets = {std::move(joined)};
    }
    sets[0].result_axis = *points_axis_;
    for (const std::int64_t extent : shape) add_result_axis(extent);
    Shape& result = resolved_.result_shape;
    std::rotate(result.begin() + *points_axis_, result.end() - shape.size(), result.end());
    for (AxisRange& range : resolved_.ranges) {
      if (range.result_axis >= points_axis_) *range.result_axis += shape.size();
    }
  }

  void check_bounds(const PointSet& set) {
    if (set.mask) return;
    const auto axis = static_cast<std::size_t>(set.axes[0]);
    if (check_indices(set.indices[0], axis, shape_[axis]) == Counting::from_end) depend_on_extent(axis);
  }

  void add_result_axis(std::int64_t extent) {
    if (resolved_.result_shape.size() == max_rank)
      fail<InvalidIndex>("the result would have more than {} axes", max_rank);
    resolved_.result_shape.push_back(extent);
  }

  void depend_on_extent(std::size_t axis) { resolved_.extent_axes |= 1U << axis; }

  const bool outer_;
  const Shape& shape_;
  Resolved resolved_;
  std::size_t axis_ = 0;
  std::optional<std::size_t> points_axis_;
  bool previous_advanced_ = false;
};

}  // namespace

Resolved resolve(const Selection& selection, const Shape& shape) { return Resolver(selection, shape).finish(); }

void expand_masks(Resolved& selection) {
  for (PointSet& set : selection.point_sets) {
    if (set.mask) expand_mask(set);
  }
}

Selection::Selection(const Box& box) {
  if (box.origin.size() != box.shape.size()) {
    fail<InvalidArgument>("a box at {} cannot have shape {}", to_string(box.origin), to_string(box.shape));
  }
  for (std::size_t axis = 0; axis < box.shape.size(); ++axis) {
    std::int64_t stop = 0;
    if (box.origin[axis] < 0 || box.shape[axis] < 0 ||
        __builtin_add_overflow(box.origin[axis], box.shape[axis], &stop)) {
      fail<InvalidIndex>("a box of shape {} at {} is out of bounds", to_string(box.shape), to_string(box.origin));
    }
    items_.emplace_back(Slice{box.origin[axis], stop});
  }
}

Selection Selection::outer(std::vector<Index> items) {
  Selection selection(std::move(items));
  selection.outer_ = true;
  return selection;
}

Shape Selection::result_shape(const Shape& shape) const { return resolve(*this, shape).result_shape; }

}  // namespace tstore
