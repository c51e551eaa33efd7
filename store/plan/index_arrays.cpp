#include "store/plan/index_arrays.hpp"

#include "mmap/base/fail.hpp"
#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

void for_each_mask_window(const View& mask, FunctionRef<void(const Box&, std::span<const std::byte>)> visit) {
  for_each_run(mask.shape(), index_window, [&](const Box& box) {
    const View window = mask.crop(box);
    const View packed = window.contiguous() ? window : window.copy();
    visit(box, {packed.data(), static_cast<std::size_t>(packed.size())});
  });
}

}  // namespace

void fail_index(std::int64_t index, std::size_t axis, std::int64_t extent) {
  fail<InvalidIndex>("index {} is out of bounds for axis {} with size {}", index, axis, extent);
}

std::span<const std::int64_t> load_indices(const View& indices, std::vector<std::int64_t>& buffer) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(indices.data()) % alignof(std::int64_t) == 0;
  if (indices.dtype() == DType::int64 && indices.byte_order() == std::endian::native && aligned &&
      indices.contiguous()) {
    return indices.span<const std::int64_t>();
  }
  buffer.resize(indices.size());
  View(buffer).reshape(indices.shape()).assign(indices, Cast::saturate);
  return buffer;
}

Counting check_indices(const View& indices, std::size_t axis, std::int64_t extent) {
  std::vector<std::int64_t> buffer;
  bool negative = false;
  for_each_run(indices.shape(), index_window, [&](const Box& box) {
    for (const std::int64_t index : load_indices(indices.crop(box), buffer)) {
      negative |= position_on_axis(index, axis, extent) != index;
    }
  });
  return negative ? Counting::from_end : Counting::from_start;
}

std::int64_t count_chosen(const View& mask) {
  std::int64_t count = 0;
  for_each_mask_window(mask, [&](const Box&, std::span<const std::byte> flags) {
    count += std::ssize(flags) - std::count(flags.begin(), flags.end(), std::byte{0});
  });
  return count;
}

void for_each_chosen(const View& mask,
                     FunctionRef<void(std::span<const std::vector<std::int64_t>>, std::size_t)> visit) {
  std::vector<std::vector<std::int64_t>> columns(mask.ndim());
  for_each_mask_window(mask, [&](const Box& box, std::span<const std::byte> flags) {
    for (auto& column : columns) column.clear();
    std::size_t count = 0;
    Shape position = Shape::filled(mask.ndim(), 0);
    for (const std::byte flag : flags) {
      if (flag != std::byte{0}) {
        for (std::size_t axis = 0; axis < columns.size(); ++axis)
          columns[axis].push_back(box.origin[axis] + position[axis]);
        ++count;
      }
      advance(position, box.shape);
    }
    if (count > 0) visit(columns, count);
  });
}

}  // namespace tstore
