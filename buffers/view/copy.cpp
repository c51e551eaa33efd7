#include "buffers/view/copy.hpp"

#include <cstdlib>

namespace tstore {
namespace {

using kernels::Panel;

constexpr std::int64_t stage_bytes = 8192;
/// Holds packed elements on their way to or from a converter, which takes no strides.
struct alignas(64) Stage : std::array<std::byte, stage_bytes> {};

// From this many elements on, a call of the converter for each row costs less than packing the rows together.
constexpr std::int64_t long_row = 128;

std::int64_t stage_capacity(const Converter& converter) {
  return stage_bytes / std::max(converter.from_size(), converter.to_size());
}

void move_panel(const Panel& panel, const std::byte* from, std::byte* to) {
  kernels::fastest_kernel(panel)(panel, from, to);
}

/// Like move_panel, but first joins rows that are contiguous on both sides.
void move_tile(const Panel& tile, const std::byte* from, std::byte* to) {
  if (tile.columns.from_stride == tile.width && tile.columns.to_stride == tile.width) {
    move_panel({{1, 0, 0}, tile.rows, tile.width * tile.columns.count}, from, to);
  } else {
    move_panel(tile, from, to);
  }
}

/// Converts as much of a panel as fits a Stage. With no destination, it only checks the values.
void convert_tile(const Converter& converter, CopyAxis rows, CopyAxis columns, const std::byte* from, std::byte* to) {
  const std::int64_t from_size = converter.from_size();
  const std::int64_t to_size = converter.to_size();
  const std::int64_t from_packed = columns.count * from_size;
  const std::int64_t to_packed = columns.count * to_size;
  const bool by_row = rows.count == 1 || columns.count >= long_row;

  Stage input;
  if (columns.from_stride != from_size || !(by_row || rows.from_stride == from_packed)) {
    move_tile({{rows.count, rows.from_stride, from_packed}, {columns.count, columns.from_stride, from_size}, from_size},
              from, input.data());
    from = input.data();
    rows.from_stride = from_packed;
  }

  Stage output;
  const bool in_place = to != nullptr && columns.to_stride == to_size && (by_row || rows.to_stride == to_packed);
  std::byte* into = in_place ? to : output.data();
  if (by_row) {
    const std::int64_t into_stride = in_place ? rows.to_stride : to_packed;
    for (std::int64_t row = 0; row < rows.count; ++row) {
      converter.run(from + row * rows.from_stride, into + row * into_stride, columns.count);
    }
  } else {
    converter.run(from, into, rows.count * columns.count);
  }
  if (!in_place && to != nullptr) {
    move_tile({{rows.count, to_packed, rows.to_stride}, {columns.count, to_size, columns.to_stride}, to_size}, into,
              to);
  }
}

void convert_panel(const Converter& converter, const Panel& panel, const std::byte* from, std::byte* to) {
  const auto [rows, columns, width] = panel;
  if (rows.count == 1 && columns.from_stride == width && columns.to_stride == converter.to_size() && to != nullptr) {
    converter.run(from, to, columns.count);
    return;
  }
  const std::int64_t capacity = stage_capacity(converter);
  const bool transposes = rows.from_stride == width && std::abs(columns.from_stride) > width;
  const std::int64_t fewest_rows = transposes ? std::min<std::int64_t>(rows.count, 16) : 1;
  const std::int64_t tile_columns = std::min(columns.count, capacity / fewest_rows / 32 * 32);
  const std::int64_t tile_rows = capacity / tile_columns;
  for (std::int64_t row = 0; row < rows.count; row += tile_rows) {
    for (std::int64_t column = 0; column < columns.count; column += tile_columns) {
      convert_tile(converter, {std::min(tile_rows, rows.count - row), rows.from_stride, rows.to_stride},
                   {std::min(tile_columns, columns.count - column), columns.from_stride, columns.to_stride},
                   from + row * rows.from_stride + column * columns.from_stride,
                   to == nullptr ? nullptr : to + row * rows.to_stride + column * columns.to_stride);
    }
  }
}

/// The offsets from the `first` on, and how far their base moves.
std::pair<Offsets, std::int64_t> skip(Offsets offsets, std::int64_t first) {
  if (offsets.list != nullptr) return {{.list = offsets.list + first}, 0};
  return {offsets, first * offsets.stride};
}

}  // namespace

BlockCopy::BlockCopy(const Conversion& conversion, std::span<const CopyAxis> axes)
    : converter_(conversion), loops_(axes, converter_.from_size(), converter_.to_size(), converter_.keeps_bits()) {
  if (converter_.keeps_bits()) move_ = kernels::fastest_kernel(loops_.panel());
}

void BlockCopy::run(const std::byte* from, std::byte* to) const {
  loops_.for_each_panel([&](std::int64_t from_offset, std::int64_t to_offset) {
    if (move_ != nullptr) {
      move_(loops_.panel(), from + from_offset, to + to_offset);
    } else {
      convert_panel(converter_, loops_.panel(), from + from_offset, to + to_offset);
    }
  });
}

void BlockCopy::run_indexed(const std::byte* from, Offsets from_offsets, std::byte* to, Offsets to_offsets,
                            std::int64_t count) const {
  const auto [rows, columns, width] = loops_.panel();
  if (rows.count == 0) return;
  if (loops_.is_one_row() && move_ != nullptr && columns.count == 1) {
    kernels::move_indexed(from, from_offsets, to, to_offsets, count, width);
  } else if (loops_.is_one_row() && move_ == nullptr && columns.count < long_row && columns.from_stride == width &&
             columns.to_stride == converter_.to_size()) {
    convert_indexed(from, from_offsets, to, to_offsets, count);
  } else {
    constexpr std::int64_t ahead = 4;
    for (std::int64_t i = 0; i < count; ++i) {
      if (i + ahead < count) __builtin_prefetch(from + from_offsets[i + ahead]);
      run(from + from_offsets[i], to + to_offsets[i]);
    }
  }
}

void BlockCopy::convert_indexed(const std::byte* from, Offsets from_offsets, std::byte* to, Offsets to_offsets,
                                std::int64_t count) const {
  const std::int64_t length = loops_.panel().columns.count;
  const std::int64_t from_width = length * converter_.from_size();
  const std::int64_t to_width = length * converter_.to_size();
  const std::int64_t most = stage_capacity(converter_) / length;
  Stage input;
  Stage output;
  for (std::int64_t done = 0; done < count; done += most) {
    const std::int64_t blocks = std::min(most, count - done);
    const auto [sources, from_shift] = skip(from_offsets, done);
    const auto [destinations, to_shift] = skip(to_offsets, done);
    kernels::move_indexed(from + from_shift, sources, input.data(), {.stride = from_width}, blocks, from_width);
    converter_.run(input.data(), output.data(), blocks * length);
    kernels::move_indexed(output.data(), {.stride = to_width}, to + to_shift, destinations, blocks, to_width);
  }
}

void check_cast(const View& source, DType dtype) {
  if (always_fits(source.dtype(), dtype)) return;
  const Converter converter({encoding_of(source), {dtype}, Cast::checked});
  // With the source as its own destination, the loops follow its memory and skip what it repeats.
  std::array<CopyAxis, max_rank> axes;
  for (std::size_t axis = 0; axis < source.ndim(); ++axis) {
    axes[axis] = {source.shape()[axis], source.strides()[axis], source.strides()[axis]};
  }
  const Loops loops(std::span(axes.data(), source.ndim()), converter.from_size(), converter.from_size(), false);
  loops.for_each_panel([&](std::int64_t offset, std::int64_t) {
    convert_panel(converter, loops.panel(), source.data() + offset, nullptr);
  });
}

Bytes extent_of(const View& view) {
  std::int64_t lowest = 0;
  auto end = static_cast<std::int64_t>(item_size(view.dtype()));
  for (std::size_t axis = 0; axis < view.ndim(); ++axis) {
    if (view.shape()[axis] == 0) return {};
    const std::int64_t reach = (view.shape()[axis] - 1) * view.strides()[axis];
    (reach < 0 ? lowest : end) += reach;
  }
  return {view.data() + lowest, view.data() + end};
}

bool is_filled_with(Bytes bytes, Bytes element) {
  if (bytes.empty()) return true;
  // If the first element matches, the others do when the bytes equal themselves shifted by one element.
  return std::memcmp(bytes.data(), element.data(), element.size()) == 0 &&
         std::memcmp(bytes.data(), bytes.data() + element.size(), bytes.size() - element.size()) == 0;
}

void fill_with(MutableBytes bytes, Bytes element) {
  if (bytes.empty()) return;
  if (is_filled_with(element, element.first(1))) {
    std::memset(bytes.data(), std::to_integer<int>(element[0]), bytes.size());
    return;
  }
  const std::int64_t width = std::ssize(element);
  move_panel({{1, 0, 0}, {std::ssize(bytes) / width, 0, width}, width}, element.data(), bytes.data());
}

}  // namespace tstore
