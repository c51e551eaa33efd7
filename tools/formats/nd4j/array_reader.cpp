#include "tools/formats/nd4j/array_reader.hpp"

#include "tools/formats/base/packed.hpp"
#include "tools/formats/base/strided.hpp"

namespace tstore::formats::nd4j {
namespace {

constexpr std::int64_t block_elements = 128 << 10;
/// Any mode's name and count take this much. Fewer bytes do not show what kind of file they began.
constexpr std::uint64_t min_header_bytes = 10;

Shape axes_by_falling_stride(const Layout& layout) {
  Shape axes;
  while (axes.size() < layout.shape.size()) axes.push_back(static_cast<std::int64_t>(axes.size()));
  // Unsigned, since nothing bounds the strides of an empty array.
  const auto size = [&](std::int64_t axis) {
    const auto stride = static_cast<std::uint64_t>(layout.strides[axis]);
    return std::min(stride, -stride);
  };
  std::ranges::sort(axes, std::greater(), size);
  return axes;
}

Shape permuted(const Shape& values, const Shape& axes) {
  Shape result;
  for (const std::int64_t axis : axes) result.push_back(values[axis]);
  return result;
}

Shape inverse(const Shape& axes) {
  Shape result = axes;
  for (std::size_t place = 0; place < axes.size(); ++place) result[axes[place]] = static_cast<std::int64_t>(place);
  return result;
}

}  // namespace

ArrayReader::ArrayReader(Input input) : input_(std::move(input)) {
  if (input_.size < min_header_bytes) fail<DamagedFile>("it is cut short: it has only {} bytes", input_.size);
  start();
  check_nothing_follows();
  if (data_->assumes_no_type_field()) check_payload_is_no_type_field();
  axes_ = axes_by_falling_stride(layout_);
  member_ = {
      .dtype = data_->dtype(), .shape = layout_.shape, .attrs = {{order_attribute, order_json(layout_.fortran_order)}}};
  if (packed_bytes(member_) == 0) return;

  Shape long_axes;
  std::ranges::copy_if(axes_, std::back_inserter(long_axes), [&](auto axis) { return layout_.shape[axis] > 1; });
  member_.sweep.fortran_order = long_axes.size() > 1 && long_axes[0] > long_axes[long_axes.size() - 1];
  const bool is_in_place = input_.file != nullptr && data_->is_raw();
  member_.sweep.sequential = !is_in_place && is_packed(member_.sweep.fortran_order);
}

void ArrayReader::start() {
  data_.reset();
  source_ = input_.open();
  layout_ = read_layout(*source_, input_.size);
  data_.emplace(*source_, input_.size);
  next_ = 0;
  check_fits(layout_, data_->count());
}

void ArrayReader::check_nothing_follows() {
  const std::uint64_t end = data_->payload().end();
  if (end == input_.size) return;
  const std::uint64_t extra = input_.size - end;
  if (input_.file != nullptr && header_version(read_text(*input_.file, end, std::min(extra, magic_bytes)))) {
    fail<Unsupported>("it holds several arrays one after another; save each to a file of its own");
  }
  fail<DamagedFile>("it is longer than its header says: {} bytes follow the array", extra);
}

void ArrayReader::check_payload_is_no_type_field() {
  WireWriter field;
  put_big_endian(field, find_type(data_->dtype())->ordinal);
  std::array<std::byte, sizeof(Type::ordinal)> bytes{};
  const std::size_t size = source_->read_up_to(bytes);
  if (size > 0 && std::ranges::equal(std::span(bytes).first(size), field.bytes().first(size))) {
    fail<DamagedFile>(
        "it is either cut short by 4 bytes or in an older layout, and its bytes do not tell which; "
        "save it again uncompressed");
  }
  start();
}

bool ArrayReader::is_packed(bool fortran_order) const {
  const Shape& shape = layout_.shape;
  const Shape packed = fortran_order ? reversed(c_strides(reversed(shape), 1)) : c_strides(shape, 1);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && layout_.strides[axis] != packed[axis]) return false;
  }
  return element_count(shape) == data_->count();
}

View ArrayReader::read(const Box& box) {
  std::int64_t first = layout_.offset;
  for (std::size_t axis = 0; axis < axes_.size(); ++axis) first += box.origin[axis] * layout_.strides[axis];
  const Shape shape = permuted(box.shape, axes_);
  const View window = member_.sweep.sequential ? read_in_sequence(first, shape) : read_in_place(first, shape);
  return window.transpose(inverse(axes_));
}

View ArrayReader::read_in_sequence(std::int64_t first, const Shape& shape) {
  if (first < next_) {
    const auto before = std::pair(data_->dtype(), layout_.shape);
    start();
    if (before != std::pair(data_->dtype(), layout_.shape)) fail_as_changed();
  }
  while (next_ < first) next_elements(std::min(first - next_, block_elements));
  return next_elements(element_count(shape)).reshape(shape);
}

View ArrayReader::read_in_place(std::int64_t first, const Shape& shape) {
  const bool needs_unpacking = input_.file == nullptr || !data_->is_raw();
  if (needs_unpacking && !unpacked_) unpack();
  const auto width = static_cast<std::int64_t>(item_size(member_.dtype));
  const auto start = static_cast<std::int64_t>(needs_unpacking ? 0 : data_->payload().offset);
  Shape strides = permuted(layout_.strides, axes_);
  for (std::int64_t& stride : strides) stride *= width;
  View window = window_.take(member_.dtype, shape);
  read_strided(needs_unpacking ? *unpacked_ : *input_.file, start + first * width, strides, data_->byte_order(),
               window);
  return window;
}

View ArrayReader::next_elements(std::int64_t count) {
  View elements = window_.take(member_.dtype, {count}, data_->byte_order());
  data_->read(writable_bytes(elements));
  next_ += count;
  if (next_ == data_->count()) {
    data_->finish();
    source_->expect_end();
  }
  return elements;
}

void ArrayReader::unpack() {
  File file = File::temporary(std::filesystem::temp_directory_path());
  while (next_ < data_->count()) {
    const std::uint64_t offset = next_ * item_size(member_.dtype);
    file.write(offset, writable_bytes(next_elements(std::min(data_->count() - next_, block_elements))));
  }
  unpacked_ = std::move(file);
}

}  // namespace tstore::formats::nd4j
