#include "tools/formats/base/region.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include <tstore/ragged_array.hpp>

#include "mmap/base/fail.hpp"

namespace tstore::formats {
namespace {

std::int64_t divide_up(std::int64_t amount, std::int64_t unit) { return amount / unit + (amount % unit != 0 ? 1 : 0); }

template <class Kind>
bool is(const Index& index) {
  return std::holds_alternative<Kind>(index);
}

/// A mapped tensor has no chunks, but windows that cut it into thinner runs than these would revisit its pages.
Shape page_runs(const TensorInfo& tensor) {
  constexpr std::int64_t run_bytes = 16 << 10;
  Shape runs = tensor.shape;
  std::int64_t room = run_bytes / static_cast<std::int64_t>(item_size(tensor.dtype));
  for (std::size_t axis = runs.size(); axis-- > 0;) {
    runs[axis] = std::clamp<std::int64_t>(runs[axis], 1, room);
    room /= runs[axis];
  }
  return runs;
}

Shape shape_of(const TensorInfo& tensor, const Selection& selection) {
  try {
    return selection.result_shape(outer_shape(tensor.shape));
  } catch (Error& error) {
    error.add_context(fmt::format("cannot slice '{}' of shape {}", tensor.name, to_string(tensor.shape)));
    throw;
  }
}

/// Gives each axis an item. An ellipsis stays, standing for no axis, because it still separates lists.
std::vector<Index> spell_out(const Selection& selection, std::size_t rank) {
  std::vector<Index> items = selection.items();
  const bool is_grid = selection.is_outer() && std::ranges::count_if(items, is<Indices>) > 1;
  for (const Index& item : items) {
    const auto* list = std::get_if<Indices>(&item);
    if (is<Mask>(item) || (list != nullptr && (list->positions.ndim() != 1 || is_grid))) {
      fail<Unsupported>("a slice can hold only integers, ranges, '...', None and lists of integers");
    }
    if (!is<Ellipsis>(item) && !is<NewAxis>(item)) --rank;
  }
  items.insert(std::ranges::find_if(items, is<Ellipsis>), rank, Slice{});
  return items;
}

/// As in NumPy, lists share one axis: where they stand if no other item parts them and the integers, else the first.
/// That of an outer selection always stays where it stands.
std::optional<std::size_t> axis_of_lists(const std::vector<Index>& items, bool is_outer) {
  const auto list = std::ranges::find_if(items, is<Indices>);
  if (list == items.end()) return std::nullopt;
  if (is_outer) return std::count_if(items.begin(), list, is<Slice>) + std::count_if(items.begin(), list, is<NewAxis>);
  const auto picks = [](const Index& item) { return is<Indices>(item) || is<std::int64_t>(item); };
  const auto first = std::ranges::find_if(items, picks);
  if (std::any_of(std::find_if_not(first, items.end(), picks), items.end(), picks)) return 0;
  return (first - items.begin()) - std::count_if(items.begin(), first, is<Ellipsis>);
}

Shape fastest_axes_first(std::size_t rank, bool fortran_order) {
  Shape axes;
  for (std::size_t i = 0; i < rank; ++i) axes.push_back(static_cast<std::int64_t>(fortran_order ? i : rank - 1 - i));
  return axes;
}

Shape clipped(Shape shape, const Shape& bounds) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = std::max<std::int64_t>(std::min(shape[axis], bounds[axis]), 1);
  }
  return shape;
}

/// As many times `unit` as `bounds` and `limit` allow, and at least once. The first of `axes` grow first.
Shape grown(const Shape& unit, const Shape& bounds, const Shape& axes, std::int64_t limit) {
  Shape window = clipped(unit, bounds);
  for (const std::int64_t axis : axes) {
    const std::int64_t times = std::max<std::int64_t>(limit / element_count(window), 1);
    window[axis] = std::min(bounds[axis], window[axis] * times);
    if (window[axis] < bounds[axis]) break;
  }
  return window;
}

bool is_one_run(const Shape& window, const Shape& bounds, const Shape& axes) {
  const auto cut = std::ranges::find_if(axes, [&](std::int64_t axis) { return window[axis] < bounds[axis]; });
  return cut == axes.end() || std::all_of(cut + 1, axes.end(), [&](std::int64_t axis) { return window[axis] == 1; });
}

/// The least multiple of `unit` that is at least `amount`, or `bound` if that is less.
std::int64_t multiple_within(std::int64_t unit, std::int64_t amount, std::int64_t bound) {
  const std::int64_t times = divide_up(amount, unit);
  return times > bound / unit ? bound : times * unit;
}

/// Widens `unit`, axis by axis and within `limit`, to where the edges of both grids meet.
Shape meeting(Shape unit, const Shape& a, const Shape& b, const Shape& bounds, const Shape& axes, std::int64_t limit) {
  for (const std::int64_t axis : axes) {
    const std::int64_t times = b[axis] / std::gcd(a[axis], b[axis]);
    const std::int64_t common = times > bounds[axis] / a[axis] ? bounds[axis] : times * a[axis];
    if (common <= limit / (element_count(unit) / unit[axis])) unit[axis] = common;
  }
  return unit;
}

/// The first and the end of the indices whose positions are from `low` up to `high`.
std::pair<std::int64_t, std::int64_t> indices_within(const Slice::Positions& positions, std::int64_t low,
                                                     std::int64_t high) {
  const auto [start, step, count] = positions;
  const auto index_at = [&, stride = std::abs(step), most = count](std::int64_t distance) {
    return std::min(divide_up(std::max<std::int64_t>(distance, 0), stride), most);
  };
  if (step > 0) return {index_at(low - start), index_at(high - start)};
  return {index_at(start - high + 1), index_at(start - low + 1)};
}

/// The lists of a selection, which pick one point for each index of the axis that they share.
class Picks {
 public:
  void add(std::size_t tensor_axis, std::int64_t extent, const View& list) {
    std::vector<std::int64_t> positions = list.to_vector<std::int64_t>();
    for (std::int64_t& position : positions) position += position < 0 ? extent : 0;
    if (lists_.empty()) {
      for (std::int64_t index = 0; index < std::ssize(positions); ++index)
        sorted_.emplace_back(positions[index], index);
      std::ranges::sort(sorted_);
    }
    lists_.emplace_back(tensor_axis, std::move(positions));
  }

  /// Visits the indices whose points lie in a box of the tensor.
  void for_each_in(const Box& box, FunctionRef<void(std::int64_t)> visit) const {
    const std::size_t axis = lists_.front().first;
    auto next = std::ranges::lower_bound(sorted_, std::pair(box.origin[axis], std::int64_t{0}));
    for (; next != sorted_.end() && next->first < box.origin[axis] + box.shape[axis]; ++next) {
      const auto is_inside = [&](const List& list) {
        const std::int64_t offset = list.second[next->second] - box.origin[list.first];
        return offset >= 0 && offset < box.shape[list.first];
      };
      if (std::ranges::all_of(lists_, is_inside)) visit(next->second);
    }
  }

 private:
  /// An axis of the tensor, and positions on it.
  using List = std::pair<std::size_t, std::vector<std::int64_t>>;

  std::vector<List> lists_;
  /// The first list's positions, each with its index.
  std::vector<std::pair<std::int64_t, std::int64_t>> sorted_;
};

}  // namespace

Region::Region(const TensorInfo& tensor, const Selection& selection)
    : shape_(shape_of(tensor, selection)), rulers_(shape_.size()), is_outer_(selection.is_outer()) {
  const Shape chunks = tensor.storage == Storage::chunked ? tensor.chunks : page_runs(tensor);
  const std::vector<Index> indices = spell_out(selection, outer_shape(tensor.shape).size());
  const auto list_axis = axis_of_lists(indices, is_outer_);
  std::map<std::size_t, std::string> named;
  std::size_t tensor_axis = 0;
  std::size_t axis = 0;
  for (const Index& index : indices) {
    if (axis == list_axis) ++axis;
    Item item{.index = index, .axis = is<Indices>(index) ? *list_axis : axis};
    if (const auto* slice = std::get_if<Slice>(&index)) {
      item.positions = slice->on_axis(tensor.shape[tensor_axis]);
      const std::int64_t chunk = chunks[tensor_axis];
      const std::int64_t offset = item.positions.start % chunk;
      rulers_[axis] = {item.positions.step > 0 ? offset : chunk - 1 - offset, std::abs(item.positions.step), chunk};
    }
    const bool is_own_axis =
        is<Slice>(index) || (is<Indices>(index) && std::ranges::count_if(indices, is<Indices>) == 1);
    if (is_own_axis && !tensor.dims.empty()) named.emplace(item.axis, tensor.dims[tensor_axis]);
    if (is<Slice>(index) || is<NewAxis>(index)) ++axis;
    if (!is<Ellipsis>(index) && !is<NewAxis>(index)) item.extent = tensor.shape[tensor_axis++];
    items_.push_back(std::move(item));
  }
  if (named.size() == shape_.size())
    std::ranges::transform(named, std::back_inserter(dims_), [](const auto& one) { return one.second; });
}

Shape Region::chunks() const {
  Shape chunks;
  for (const Ruler& ruler : rulers_) chunks.push_back(divide_up(ruler.chunk, ruler.step));
  return clipped(chunks, shape_);
}

std::optional<std::vector<std::int64_t>> Region::columns() const {
  const auto last =
      std::find_if(items_.rbegin(), items_.rend(), [](const Item& item) { return item.extent.has_value(); });
  if (last == items_.rend()) return std::nullopt;
  const auto is_list = [](const Item& item) { return is<Indices>(item.index); };
  std::vector<std::int64_t> positions;
  if (const auto* position = std::get_if<std::int64_t>(&last->index)) {
    if (shape_.size() > 1 && shape_[shape_.size() - 1] != 1) return std::nullopt;
    positions = {*position};
  } else if (last->axis + 1 != shape_.size() || (is_list(*last) && std::ranges::count_if(items_, is_list) > 1)) {
    return std::nullopt;
  } else if (is_list(*last)) {
    positions = std::get<Indices>(last->index).positions.to_vector<std::int64_t>();
  } else {
    const auto [start, step, count] = last->positions;
    for (std::int64_t i = 0; i < count; ++i) positions.push_back(start + i * step);
  }
  for (std::int64_t& position : positions) {
    if (position < 0) position += *last->extent;
    // Beside an empty axis, a list's positions need not exist.
    if (position < 0 || position >= *last->extent) return std::nullopt;
  }
  return positions;
}

Selection Region::select(const Box& box) const {
  std::vector<Index> narrowed;
  for (const auto& [index, axis, positions, extent] : items_) {
    if (is<Slice>(index)) {
      const std::int64_t first = positions.start + box.origin[axis] * positions.step;
      const std::int64_t stop = first + (box.shape[axis] - 1) * positions.step + (positions.step > 0 ? 1 : -1);
      narrowed.emplace_back(Slice{first, stop < 0 ? std::nullopt : std::optional(stop), positions.step});
    } else if (const auto* list = std::get_if<Indices>(&index)) {
      const Box part{{box.origin[axis]}, {box.shape[axis]}};
      narrowed.emplace_back(Indices(list->positions.broadcast_to({shape_[axis]}).crop(part)));
    } else {
      narrowed.push_back(index);
    }
  }
  return is_outer_ ? Selection::outer(std::move(narrowed)) : Selection(std::move(narrowed));
}

bool Region::has_lists() const { return std::ranges::any_of(items_, is<Indices>, &Item::index); }

void Region::for_each_part_in(FunctionRef<void(Visit)> list, Visit visit) const {
  std::vector<Item> axes = items_;
  std::erase_if(axes, [](const Item& item) { return !item.extent; });
  Picks picks;
  std::optional<std::size_t> list_axis;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    if (!is<Indices>(axes[i].index)) continue;
    list_axis = axes[i].axis;
    picks.add(i, *axes[i].extent, std::get<Indices>(axes[i].index).positions.broadcast_to({shape_[*list_axis]}));
  }
  list([&](const Box& box) {
    Box part = whole();
    for (std::size_t i = 0; i < axes.size(); ++i) {
      const std::int64_t low = box.origin[i];
      const std::int64_t high = low + box.shape[i];
      if (const auto* given = std::get_if<std::int64_t>(&axes[i].index)) {
        const std::int64_t position = *given < 0 ? *given + *axes[i].extent : *given;
        if (position < low || position >= high) return;
      } else if (is<Slice>(axes[i].index)) {
        const auto [first, end] = indices_within(axes[i].positions, low, high);
        if (first == end) return;
        part.origin[axes[i].axis] = first;
        part.shape[axes[i].axis] = end - first;
      }
    }
    if (!list_axis) return visit(part);
    part.shape[*list_axis] = 1;
    picks.for_each_in(box, [&](std::int64_t index) {
      part.origin[*list_axis] = index;
      visit(part);
    });
  });
}

std::int64_t Region::Ruler::chunk_start(std::int64_t index) const {
  return index - (index * step % chunk + phase) % chunk / step;
}

void Region::walk(const Box& part, const Shape& window, const std::vector<Ruler>& rulers, const Shape& axes,
                  Visit visit) {
  Box box{part.origin, window};
  const auto end = [&](std::int64_t axis) { return part.origin[axis] + part.shape[axis]; };
  const auto advance = [&] {
    for (const std::int64_t axis : axes) {
      box.origin[axis] += box.shape[axis];
      if (box.origin[axis] < end(axis)) return true;
      box.origin[axis] = part.origin[axis];
    }
    return false;
  };
  do {
    for (const std::int64_t axis : axes) {
      const std::int64_t start = box.origin[axis];
      const bool is_last = end(axis) - start <= window[axis];
      box.shape[axis] = (is_last ? end(axis) : rulers[axis].chunk_start(start + window[axis])) - start;
    }
    visit(box);
  } while (advance());
}

void Region::for_each_window_in(const Box& part, const Sweep& sweep, std::int64_t limit, Visit visit) const {
  if (element_count(part.shape) == 0) return;
  const Shape axes = fastest_axes_first(shape_.size(), sweep.fortran_order);
  const Shape chunk = clipped(chunks(), part.shape);
  if (sweep.sequential || sweep.block.empty()) {
    const Shape window = grown(chunk, part.shape, axes, limit);
    if (!sweep.sequential || is_one_run(window, part.shape, axes)) return walk(part, window, rulers_, axes, visit);
    const Shape run = grown(Shape::filled(shape_.size(), 1), part.shape, axes, limit);
    return walk(part, run, std::vector<Ruler>(shape_.size()), axes, visit);
  }

  const Shape block = clipped(sweep.block, part.shape);
  Shape tile = chunk;
  for (const std::int64_t axis : axes) tile[axis] = multiple_within(chunk[axis], block[axis], part.shape[axis]);
  if (element_count(tile) <= limit) {
    const Shape unit = meeting(tile, chunk, block, part.shape, axes, limit);
    return walk(part, grown(unit, part.shape, axes, limit), rulers_, axes, visit);
  }
  // The windows of one block follow each other, so that a reader need keep only that block.
  walk(part, tile, rulers_, axes,
       [&](const Box& box) { walk(box, grown(chunk, box.shape, axes, limit), rulers_, axes, visit); });
}

void Region::for_each_window_of_blocks(const Sweep& sweep, std::int64_t limit, Visit visit) const {
  if (sweep.block.empty() || element_count(shape_) == 0) return for_each_window(sweep, limit, visit);
  const Shape axes = fastest_axes_first(shape_.size(), sweep.fortran_order);
  const Shape block = clipped(sweep.block, shape_);
  std::vector<Ruler> rulers;
  for (const std::int64_t extent : block) rulers.push_back({.chunk = extent});
  const Shape unit = sweep.sequential ? block : meeting(block, block, chunks(), shape_, axes, limit);
  walk(whole(), grown(unit, shape_, axes, limit), rulers, axes, visit);
}

View WindowBuffer::take(DType dtype, const Shape& shape, std::endian byte_order) {
  const std::int64_t size = byte_count(shape, item_size(dtype));
  if (!memory_ || memory_->size() < size) {
    memory_.reset();
    memory_ = View::uninitialized(DType::uint8, {size});
  }
  return View(View::Memory{
      .data = memory_->data(), .dtype = dtype, .shape = shape, .writable = true, .byte_order = byte_order});
}

}  // namespace tstore::formats
