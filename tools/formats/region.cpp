#include "tools/formats/region.hpp"

#include <algorithm>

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
    return selection.result_shape(tensor.shape);
  } catch (Error& error) {
    error.add_context(fmt::format("cannot slice '{}' of shape {}", tensor.name, to_string(tensor.shape)));
    throw;
  }
}

/// Gives each axis an item. An ellipsis stays, standing for no axis, because it still separates lists.
std::vector<Index> spell_out(const Selection& selection, std::size_t rank) {
  std::vector<Index> items = selection.items();
  for (const Index& item : items) {
    const auto* list = std::get_if<Indices>(&item);
    if (is<Mask>(item) || (list != nullptr && (list->positions.ndim() != 1 || selection.is_outer()))) {
      fail<Unsupported>("a slice can hold only integers, ranges, '...', None and lists of integers");
    }
    if (!is<Ellipsis>(item) && !is<NewAxis>(item)) --rank;
  }
  items.insert(std::ranges::find_if(items, is<Ellipsis>), rank, Slice{});
  return items;
}

/// As in NumPy, lists share one axis: where they stand if no other item parts them and the integers, else the first.
std::optional<std::size_t> axis_of_lists(const std::vector<Index>& items) {
  if (std::ranges::none_of(items, is<Indices>)) return std::nullopt;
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

}  // namespace

Region::Region(const TensorInfo& tensor, const Selection& selection)
    : shape_(shape_of(tensor, selection)), rulers_(shape_.size()) {
  const Shape chunks = tensor.storage == Storage::chunked ? tensor.chunks : page_runs(tensor);
  const std::vector<Index> indices = spell_out(selection, tensor.shape.size());
  const auto list_axis = axis_of_lists(indices);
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
      if (!tensor.dims.empty()) dims_.push_back(tensor.dims[tensor_axis]);
    }
    if (is<Slice>(index) || is<NewAxis>(index)) ++axis;
    if (!is<Ellipsis>(index) && !is<NewAxis>(index)) ++tensor_axis;
    items_.push_back(std::move(item));
  }
  if (dims_.size() != shape_.size()) dims_.clear();
}

Selection Region::select(const Box& box) const {
  std::vector<Index> narrowed;
  for (const auto& [index, axis, positions] : items_) {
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
  return Selection(std::move(narrowed));
}

std::int64_t Region::Ruler::chunk_start(std::int64_t index) const {
  return index - (index * step % chunk + phase) % chunk / step;
}

Shape Region::window_shape(const std::vector<Ruler>& rulers, const Shape& axes, std::int64_t limit) const {
  Shape window = shape_;
  for (const std::int64_t axis : axes) {
    window[axis] = std::min(shape_[axis], divide_up(rulers[axis].chunk, rulers[axis].step));
  }
  for (const std::int64_t axis : axes) {
    const std::int64_t times = std::max<std::int64_t>(limit / element_count(window), 1);
    window[axis] = std::min(shape_[axis], window[axis] * times);
    if (window[axis] < shape_[axis]) break;
  }
  return window;
}

bool Region::is_one_run(const Shape& window, const Shape& axes) const {
  const auto cut = std::ranges::find_if(axes, [&](std::int64_t axis) { return window[axis] < shape_[axis]; });
  return cut == axes.end() || std::all_of(cut + 1, axes.end(), [&](std::int64_t axis) { return window[axis] == 1; });
}

void Region::for_each_window(const Sweep& sweep, std::int64_t limit, FunctionRef<void(const Box&)> visit) const {
  if (element_count(shape_) == 0) return;
  const Shape axes = fastest_axes_first(shape_.size(), sweep.fortran_order);
  std::vector<Ruler> rulers = rulers_;
  Shape window = window_shape(rulers, axes, limit);
  if (sweep.sequential && !is_one_run(window, axes)) {
    std::ranges::fill(rulers, Ruler{});
    window = window_shape(rulers, axes, limit);
  }

  Box box{Shape::filled(shape_.size(), 0), window};
  const auto advance = [&] {
    for (const std::int64_t axis : axes) {
      box.origin[axis] += box.shape[axis];
      if (box.origin[axis] < shape_[axis]) return true;
      box.origin[axis] = 0;
    }
    return false;
  };
  do {
    for (const std::int64_t axis : axes) {
      const std::int64_t start = box.origin[axis];
      const bool is_last = shape_[axis] - start <= window[axis];
      box.shape[axis] = (is_last ? shape_[axis] : rulers[axis].chunk_start(start + window[axis])) - start;
    }
    visit(box);
  } while (advance());
}

View WindowBuffer::take(DType dtype, const Shape& shape, std::endian byte_order) {
  const std::int64_t size = byte_count(shape, item_size(dtype));
  if (!memory_ || memory_->size() < size) {
    memory_.reset();
    memory_ = View::allocate(DType::uint8, {size});
  }
  return View(View::Memory{
      .data = memory_->data(), .dtype = dtype, .shape = shape, .writable = true, .byte_order = byte_order});
}

}  // namespace tstore::formats
