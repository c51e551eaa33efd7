#include <tstore/view.hpp>

#include "buffers/view/copy.hpp"
#include "buffers/view/view_memory.hpp"
#include "buffers/view/write_watch.hpp"
#include "mmap/base/fail.hpp"
#include "mmap/base/out_of_memory.hpp"
#include "mmap/base/text.hpp"
#include "mmap/mapping.hpp"

namespace tstore {
namespace {

/// After this, no offset within the view overflows.
void check_strides(const Shape& shape, const Shape& strides, std::size_t item_size) {
  if (strides.size() != shape.size()) {
    fail<InvalidArgument>("strides {} do not have the rank of shape {}", to_string(strides), to_string(shape));
  }
  auto extent = static_cast<std::int64_t>(item_size);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::int64_t steps = std::max<std::int64_t>(shape[axis] - 1, 0);
    std::int64_t reach = 0;
    if (__builtin_mul_overflow(strides[axis] < 0 ? -steps : steps, strides[axis], &reach) ||
        __builtin_add_overflow(extent, reach, &extent)) {
      fail<InvalidArgument>("shape {} with strides {} reaches beyond any memory", to_string(shape), to_string(strides));
    }
  }
}

void check_axis(std::size_t axis, const Shape& shape) {
  if (axis >= shape.size()) fail<InvalidIndex>("shape {} has no axis {}", to_string(shape), axis);
}

std::int64_t resolve_position(std::int64_t position, std::size_t axis, const Shape& shape) {
  if (position < -shape[axis] || position >= shape[axis]) {
    fail<InvalidIndex>("index {} is out of range for axis {} of shape {}", position, axis, to_string(shape));
  }
  return position < 0 ? position + shape[axis] : position;
}

Shape without(const Shape& values, std::size_t dropped) {
  Shape rest;
  for (std::size_t axis = 0; axis < values.size(); ++axis) {
    if (axis != dropped) rest.push_back(values[axis]);
  }
  return rest;
}

/// `wanted` with its -1, if any, replaced so that it has as many elements as `shape`.
Shape resolve_reshape(const Shape& shape, const Shape& wanted) {
  const std::int64_t count = element_count(shape);
  Shape resolved = wanted;
  std::int64_t* unknown = std::find(resolved.begin(), resolved.end(), -1);
  if (unknown != resolved.end()) *unknown = 1;
  bool possible = std::ranges::none_of(resolved, [](std::int64_t extent) { return extent < 0; });
  if (possible && unknown != resolved.end()) {
    const std::int64_t known = element_count(resolved);
    possible = known != 0;
    if (possible) *unknown = count / known;
  }
  if (!possible || element_count(resolved) != count) {
    fail<InvalidArgument>("cannot reshape {} to {}", to_string(shape), to_string(wanted));
  }
  return resolved;
}

/// Strides that walk a view that is not empty in C order under another shape, if there are any.
std::optional<Shape> restride(const View& view, const Shape& shape) {
  Shape strides = c_strides(shape, item_size(view.dtype()));
  std::size_t old_axis = view.ndim();
  // The evenly spaced elements that the old axes have supplied and the new ones have not used yet.
  std::int64_t count = 1;
  std::int64_t stride = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    if (shape[axis] == 1) continue;
    while (count % shape[axis] != 0) {
      --old_axis;
      if (view.shape()[old_axis] == 1) continue;
      if (count == 1) stride = view.strides()[old_axis];
      std::int64_t end = 0;
      if (__builtin_mul_overflow(count, stride, &end) || end != view.strides()[old_axis]) return std::nullopt;
      count *= view.shape()[old_axis];
    }
    strides[axis] = stride;
    count /= shape[axis];
    if (count > 1) stride *= shape[axis];
  }
  return strides;
}

/// The views have one shape and do not overlap. The caller has checked that `to` is writable.
void copy_elements(const View& from, const View& to, Cast cast) {
  std::array<CopyAxis, max_rank> axes;
  for (std::size_t axis = 0; axis < to.ndim(); ++axis) {
    axes[axis] = {to.shape()[axis], from.strides()[axis], to.strides()[axis]};
  }
  BlockCopy({encoding_of(from), encoding_of(to), cast}, std::span(axes.data(), to.ndim()))
      .run(from.data(), const_cast<std::byte*>(to.data()));
}

/// One copy of each element that `view` repeats by a stride of 0.
View distinct_part(View view) {
  for (std::size_t axis = 0; axis < view.ndim(); ++axis) {
    if (view.strides()[axis] == 0) view = view.slice(axis, {0, 1});
  }
  return view;
}

View new_view(std::shared_ptr<std::byte> (&allocate)(std::size_t), DType dtype, const Shape& shape) try {
  std::shared_ptr<std::byte> block = allocate(byte_count(shape, item_size(dtype)));
  const std::byte* data = block.get();
  return View({.data = data, .dtype = dtype, .shape = shape, .writable = true, .owner = std::move(block)});
} catch (const std::bad_alloc&) {
  throw OutOfMemory(fmt::format("there is not enough memory for the {} of {} in shape {}; take a part at a time",
                                format_bytes(byte_count(shape, item_size(dtype))), to_string(dtype), to_string(shape)));
}

}  // namespace

View::View(const Memory& memory)
    : data_(static_cast<std::byte*>(const_cast<void*>(memory.data))),
      dtype_(memory.dtype),
      writable_(memory.writable),
      byte_order_(item_size(dtype_) == 1 ? std::endian::native : memory.byte_order),
      shape_(memory.shape),
      strides_(memory.strides ? *memory.strides : c_strides(shape_, item_size(dtype_))),
      owner_(memory.owner) {
  if (nbytes() > 0 && data_ == nullptr) fail<InvalidArgument>("a view of shape {} needs data", to_string(shape_));
  if (memory.strides) check_strides(shape_, strides_, item_size(dtype_));
}

View View::allocate(DType dtype, const Shape& shape) { return new_view(zeroed_view_memory, dtype, shape); }

View View::uninitialized(DType dtype, const Shape& shape) { return new_view(allocate_view_memory, dtype, shape); }

bool View::contiguous() const {
  if (size() == 0) return true;
  auto packed = static_cast<std::int64_t>(item_size(dtype_));
  for (std::size_t axis = ndim(); axis-- > 0;) {
    if (shape_[axis] != 1 && strides_[axis] != packed) return false;
    packed *= shape_[axis];
  }
  return true;
}

bool View::guard_allows_writes() const { return guard_->watchers().refusal() == nullptr; }

void View::check_writable() const {
  if (!writable_) fail<ReadOnly>("cannot write to a read-only view");
  if (guard_ == nullptr) return;
  if (const char* reason = guard_->watchers().refusal()) {
    fail<ReadOnly>("cannot write to a view of a buffer that {}", reason);
  }
}

void View::lend_data() const {
  check_writable();
  guard_->lend_briefly();
}

View View::slice(std::size_t axis, const Slice& slice) const {
  check_axis(axis, shape_);
  const auto [start, step, count] = slice.on_axis(shape_[axis]);
  View result = *this;
  result.shape_[axis] = count;
  result.strides_[axis] *= step;
  if (result.size() > 0) result.data_ += start * strides_[axis];
  return result;
}

View View::crop(const Box& box) const {
  bool inside = box.origin.size() == ndim() && box.shape.size() == ndim();
  const bool empty = element_count(box.shape) == 0;
  View result = *this;
  for (std::size_t axis = 0; inside && axis < ndim(); ++axis) {
    inside = box.origin[axis] >= 0 && box.origin[axis] <= shape_[axis] - box.shape[axis];
    if (inside && !empty) result.data_ += box.origin[axis] * strides_[axis];
  }
  if (!inside) {
    fail<InvalidIndex>("a box of shape {} at {} does not lie in shape {}", to_string(box.shape), to_string(box.origin),
                       to_string(shape_));
  }
  result.shape_ = box.shape;
  return result;
}

View View::take(std::size_t axis, std::int64_t position) const {
  check_axis(axis, shape_);
  position = resolve_position(position, axis, shape_);
  View result = *this;
  if (size() > 0) result.data_ += position * strides_[axis];
  result.shape_ = without(shape_, axis);
  result.strides_ = without(strides_, axis);
  return result;
}

View View::reverse(std::size_t axis) const { return slice(axis, {.step = -1}); }

View View::transpose() const {
  View result = *this;
  std::ranges::reverse(result.shape_);
  std::ranges::reverse(result.strides_);
  return result;
}

View View::transpose(const Shape& axes) const {
  bool complete = axes.size() == ndim();
  for (std::int64_t axis = 0; complete && axis < std::ssize(axes); ++axis) {
    complete = std::ranges::find(axes, axis) != axes.end();
  }
  if (!complete) {
    fail<InvalidIndex>("axes {} do not name each axis of shape {} once", to_string(axes), to_string(shape_));
  }
  View result = *this;
  for (std::size_t axis = 0; axis < ndim(); ++axis) {
    result.shape_[axis] = shape_[axes[axis]];
    result.strides_[axis] = strides_[axes[axis]];
  }
  return result;
}

View View::reshape(const Shape& shape) const {
  View result = *this;
  result.shape_ = resolve_reshape(shape_, shape);
  const auto strides = size() == 0 ? c_strides(result.shape_, item_size(dtype_)) : restride(*this, result.shape_);
  if (!strides) {
    fail<InvalidArgument>("cannot reshape {} with strides {} to {} in place; copy it first", to_string(shape_),
                          to_string(strides_), to_string(shape));
  }
  result.strides_ = *strides;
  return result;
}

View View::broadcast_to(const Shape& shape) const {
  View result = read_only();
  if (shape == shape_) return result;
  result.shape_ = shape;
  result.strides_ = c_strides(shape, item_size(dtype_));
  std::ranges::fill(result.strides_, 0);
  for (std::size_t back = 1; back <= ndim(); ++back) {
    const std::int64_t extent = shape_[ndim() - back];
    if (extent == 1) continue;
    if (back > shape.size() || extent != shape[shape.size() - back]) {
      fail<InvalidArgument>("cannot broadcast shape {} to {}", to_string(shape_), to_string(shape));
    }
    result.strides_[shape.size() - back] = strides_[ndim() - back];
  }
  return result;
}

View View::read_only() const {
  View result = *this;
  result.writable_ = false;
  return result;
}

void View::assign(const View& source, Cast cast) const {
  check_writable();
  const View from = source.broadcast_to(shape_);
  // A small source is converted once, rather than once to check it and again for each time that it repeats.
  constexpr std::int64_t small_count = 1024;
  const bool convert_first = from.dtype_ != dtype_ && source.size() <= small_count && source.size() < size();
  if (convert_first || share_bytes(extent_of(from), extent_of(*this))) {
    copy_elements(distinct_part(from).copy(dtype_, cast).broadcast_to(shape_), *this, cast);
  } else {
    if (cast == Cast::checked) check_cast(from, dtype_);
    copy_elements(from, *this, cast);
  }
  if (guard_ != nullptr) guard_->watchers().note_write();
}

View View::copy(std::optional<DType> dtype, Cast cast) const {
  View result = uninitialized(dtype.value_or(dtype_), shape_);
  copy_elements(*this, result, cast);
  return result;
}

void View::read_item(DType dtype, void* into) const {
  if (size() != 1) fail<InvalidArgument>("an item needs a view of one element, not shape {}", to_string(shape_));
  BlockCopy({encoding_of(*this), {dtype}}, {}).run(data_, static_cast<std::byte*>(into));
}

void View::check_access(DType dtype, std::size_t alignment, bool writes) const {
  if (dtype != dtype_) fail<InvalidType>("cannot access {} elements as {}", to_string(dtype_), to_string(dtype));
  if (byte_order_ != std::endian::native) {
    fail<InvalidType>("cannot access elements in the other byte order directly; copy them first");
  }
  auto offsets = reinterpret_cast<std::uintptr_t>(data_);
  for (std::size_t axis = 0; axis < ndim(); ++axis) {
    if (shape_[axis] > 1) offsets |= static_cast<std::uintptr_t>(strides_[axis]);
  }
  if (offsets % alignment != 0 && size() > 0) {
    fail<InvalidType>("cannot access {} elements that are not aligned to {} bytes directly; copy them first",
                      to_string(dtype_), alignment);
  }
  if (!writes) return;
  check_writable();
  if (guard_ != nullptr) guard_->lend_for_good();
}

void View::check_contiguous() const {
  if (!contiguous()) {
    fail<InvalidArgument>("shape {} with strides {} is not contiguous; copy it first", to_string(shape_),
                          to_string(strides_));
  }
}

std::byte* View::checked_address(std::span<const std::int64_t> position) const {
  if (position.size() != ndim()) {
    fail<InvalidIndex>("shape {} needs {} indices, not {}", to_string(shape_), ndim(), position.size());
  }
  std::int64_t offset = 0;
  for (std::size_t axis = 0; axis < ndim(); ++axis) {
    offset += resolve_position(position[axis], axis, shape_) * strides_[axis];
  }
  return data_ + offset;
}

}  // namespace tstore
