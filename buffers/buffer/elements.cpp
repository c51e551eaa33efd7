// Reading and writing a Buffer's elements. Every write checks its positions and values before it changes anything.
#include "buffers/buffer/core.hpp"
#include "buffers/view/copy.hpp"
#include "mmap/mapping.hpp"

namespace tstore {
namespace {

using Writing = BufferCore::Writing;

/// The `count` elements of `all`, which has one packed axis, at the positions of `run`.
View select(const View& all, Buffer::Run run, std::int64_t count) {
  const std::int64_t size = all.size();
  const auto inside = [&](std::int64_t position) { return position >= 0 && position < size; };
  std::int64_t last = 0;
  const bool fits = count <= 0 ? count == 0 && run.offset >= 0 && run.offset <= size
                               : inside(run.offset) && !__builtin_mul_overflow(count - 1, run.stride, &last) &&
                                     !__builtin_add_overflow(last, run.offset, &last) && inside(last);
  if (!fits) {
    fail<InvalidIndex>("{} elements from offset {} with stride {} do not lie in a buffer of {}", count, run.offset,
                       run.stride, size);
  }
  const auto item_bytes = static_cast<std::int64_t>(item_size(all.dtype()));
  return View(View::Memory{.data = all.data() + run.offset * item_bytes,
                           .dtype = all.dtype(),
                           .shape = {count},
                           .strides = Shape{(count > 1 ? run.stride : 1) * item_bytes},
                           .writable = all.writable(),
                           .owner = all.owner()});
}

void check_offset(std::int64_t offset, std::int64_t size) {
  if (offset < 0 || offset > size) fail<InvalidIndex>("offset {} is outside a buffer of {} elements", offset, size);
}

View select_part(const Buffer::Part& part) {
  const View all = BufferCore::reading(part.buffer);
  if (part.stride < 1) fail<InvalidArgument>("the stride of a part must be at least 1, not {}", part.stride);
  check_offset(part.offset, all.size());
  return all.slice(0, {.start = part.offset, .step = part.stride});
}

/// `source`, or a copy of it if writing to `destination` could change it.
View apart_from(const View& destination, const View& source) {
  return share_bytes(extent_of(destination), extent_of(source)) ? source.copy() : source;
}

/// Like View::assign for equal shapes, but a shift within one mapping needs no copy, so it may be larger than RAM.
void transfer(const View& from, const View& to, Cast cast) {
  const Bytes source = extent_of(from);
  const Bytes target = extent_of(to);
  const bool overlap = std::less()(source.data(), target.data() + target.size()) &&
                       std::less()(target.data(), source.data() + source.size());
  if (overlap && encoding_of(from) == encoding_of(to) && from.contiguous() && to.contiguous()) {
    std::memmove(to.mutable_data(), source.data(), source.size());
  } else {
    to.assign(from, cast);
  }
}

/// The indices as byte offsets, in memory of their own, which the write that follows cannot change.
std::vector<std::int64_t> byte_offsets(const View& indices, const View& elements) {
  const DTypeKind kind = kind_of(indices.dtype());
  if (kind != DTypeKind::signed_integer && kind != DTypeKind::unsigned_integer) {
    fail<InvalidType>("indices must be integers, not {}", to_string(indices.dtype()));
  }
  std::vector<std::int64_t> offsets(indices.size());
  View(offsets).reshape(indices.shape()).assign(indices, Cast::saturate);
  const std::int64_t size = elements.size();
  const auto item_bytes = static_cast<std::int64_t>(item_size(elements.dtype()));
  for (std::int64_t& index : offsets) {
    if (index < 0 || index >= size) {
      fail<InvalidIndex>("index {}, at position {} of the indices, is outside a buffer of {} elements", index,
                         &index - offsets.data(), size);
    }
    index *= item_bytes;
  }
  return offsets;
}

void convert_element(DType from, const std::byte* source, DType to, std::byte* destination, Cast cast) {
  std::array<std::byte, sizeof(std::complex<double>)> converted;
  if (from != to) {
    Converter({{from}, {to}, cast}).run(source, converted.data(), 1);
    source = converted.data();
  }
  std::memcpy(destination, source, item_size(to));
}

}  // namespace

void Buffer::get_element(std::int64_t index, DType dtype, void* value, Cast cast) const {
  BufferCore& core = BufferCore::of(*this);
  const auto lock = core.lock_open("read");
  convert_element(core.dtype_, core.address_of(*this, index), dtype, static_cast<std::byte*>(value), cast);
}

void Buffer::put_element(std::int64_t index, DType dtype, const void* value, Cast cast) const {
  BufferCore& core = BufferCore::of(*this);
  const auto lock = core.lock_open("write to");
  core.check_writable(*this);
  convert_element(dtype, static_cast<const std::byte*>(value), core.dtype_, core.address_of(*this, index), cast);
  core.watchers_.note_write();
}

void Buffer::read(const View& destination, Run from, Cast cast) const {
  const View source = select(BufferCore::reading(*this), from, destination.size());
  transfer(source.reshape(destination.shape()), destination, cast);
}

Buffer Buffer::dup() const { return wrap(BufferCore::reading(*this).copy()); }

void Buffer::set_data(const View& source, std::int64_t offset, Cast cast) const {
  const Writing writing(*this);
  transfer(source, select(writing.elements(), {offset, 1}, source.size()).reshape(source.shape()), cast);
  writing.mark_dirty();
}

void Buffer::fill(const View& value, std::int64_t offset, Cast cast) const {
  if (value.size() != 1) fail<InvalidArgument>("cannot fill a buffer with {} values; give one", value.size());
  const Writing writing(*this);
  const View& all = writing.elements();
  check_offset(offset, all.size());
  const View element = value.copy(all.dtype(), cast);
  const View tail = all.slice(0, {.start = offset});
  fill_with({tail.mutable_data(), static_cast<std::size_t>(tail.nbytes())}, extent_of(element));
  writing.mark_dirty();
}

void Buffer::assign(const Buffer& source, Cast cast) const {
  const View from = BufferCore::reading(source);
  const Writing writing(*this);
  if (from.size() != writing.elements().size()) {
    fail<InvalidArgument>("cannot assign {} elements to a buffer of {}; set_data() writes a part", from.size(),
                          writing.elements().size());
  }
  transfer(from, writing.elements(), cast);
  writing.mark_dirty();
}

void Buffer::assign(const std::vector<Part>& parts, Cast cast) const {
  std::vector<View> sources;
  sources.reserve(parts.size());
  std::int64_t total = 0;
  for (const Part& part : parts) total += sources.emplace_back(select_part(part)).size();

  const Writing writing(*this);
  const View& all = writing.elements();
  if (total != all.size()) {
    fail<InvalidArgument>("cannot assign parts of {} elements in all to a buffer of {}", total, all.size());
  }
  for (View& source : sources) {
    if (cast == Cast::checked) check_cast(source, all.dtype());
    source = apart_from(all, source);
  }
  std::int64_t done = 0;
  for (const View& source : sources) {
    select(all, {done, 1}, source.size()).assign(source, Cast::saturate);
    done += source.size();
  }
  writing.mark_dirty();
}

void Buffer::copy_at_stride(const Buffer& source, std::int64_t count, Run to, Run from, Cast cast) const {
  if (to.stride == 0 && count > 1) fail<InvalidArgument>("cannot copy {} elements to a stride of 0", count);
  const View elements = select(BufferCore::reading(source), from, count);
  const Writing writing(*this);
  transfer(elements, select(writing.elements(), to, count), cast);
  writing.mark_dirty();
}

void Buffer::scatter(const View& indices, const View& values, Cast cast) const {
  const std::int64_t count = indices.size();
  if (values.size() != count && values.size() != 1) {
    fail<InvalidArgument>("cannot scatter {} values to {} indices", values.size(), count);
  }
  const Writing writing(*this);
  const View& all = writing.elements();
  const std::vector<std::int64_t> offsets = byte_offsets(indices, all);
  if (cast == Cast::checked) check_cast(values, all.dtype());
  const View from = values.contiguous() ? apart_from(all, values) : values.copy();
  const auto stride = static_cast<std::int64_t>(values.size() == 1 ? 0 : item_size(from.dtype()));
  BlockCopy({encoding_of(from), encoding_of(all), Cast::saturate}, {})
      .run_indexed(from.data(), {.stride = stride}, all.mutable_data(), {.list = offsets.data()}, count);
  writing.mark_dirty();
}

void Buffer::gather(const Buffer& source, const View& indices, Cast cast) const {
  const View from = BufferCore::reading(source);
  const Writing writing(*this);
  const View& all = writing.elements();
  if (indices.size() != all.size()) {
    fail<InvalidArgument>("cannot gather {} elements into a buffer of {}", indices.size(), all.size());
  }
  const std::vector<std::int64_t> offsets = byte_offsets(indices, from);
  // Staging the chosen elements, not the source, keeps the cost in proportion to the indices.
  const bool direct = (cast == Cast::saturate || always_fits(from.dtype(), all.dtype())) &&
                      !share_bytes(extent_of(from), extent_of(all));
  const View to = direct ? all : View::uninitialized(all.dtype(), all.shape());
  const auto stride = static_cast<std::int64_t>(item_size(to.dtype()));
  BlockCopy({encoding_of(from), encoding_of(to), cast}, {})
      .run_indexed(from.data(), {.list = offsets.data()}, to.mutable_data(), {.stride = stride}, to.size());
  if (!direct) all.assign(to);
  writing.mark_dirty();
}

}  // namespace tstore
