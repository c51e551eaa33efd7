// Moving one cell at a time, by strides or by lists of offsets, with code made for the cell's width.
#include <cstdlib>
#include <cstring>

#include "buffers/kernels/panel.hpp"
#include "buffers/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "buffers/kernels/cells.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tstore::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::int64_t line_bytes = 64;

template <std::int64_t Width>
struct Exactly {
  static constexpr std::int64_t most = Width;
  static HWY_INLINE void move(const std::byte* from, std::byte* to, std::int64_t /*width*/ = Width) {
    if constexpr (Width <= 16 || HWY_MAX_BYTES <= 16) {
      std::memcpy(to, from, Width);
    } else {
      constexpr hn::CappedTag<std::uint8_t, Width> d;
      for (std::int64_t at = 0; at < Width; at += std::int64_t{hn::MaxLanes(d)}) {
        hn::StoreU(hn::LoadU(d, reinterpret_cast<const std::uint8_t*>(from + at)), d,
                   reinterpret_cast<std::uint8_t*>(to + at));
      }
    }
  }
};

/// For a width from Half to twice that: the two ends, which may overlap.
template <std::int64_t Half>
struct BothEnds {
  static constexpr std::int64_t most = 2 * Half;
  static HWY_INLINE void move(const std::byte* from, std::byte* to, std::int64_t width) {
    Exactly<Half>::move(from, to);
    Exactly<Half>::move(from + width - Half, to + width - Half);
  }
};

struct ByLines {
  static constexpr std::int64_t most = 1024;
  static HWY_INLINE void move(const std::byte* from, std::byte* to, std::int64_t width) {
    const std::int64_t last = width - line_bytes;
    for (std::int64_t at = 0; at < last; at += line_bytes) Exactly<line_bytes>::move(from + at, to + at);
    Exactly<line_bytes>::move(from + last, to + last);
  }
};

struct ByLibrary {
  static constexpr std::int64_t most = INT64_MAX;
  static HWY_INLINE void move(const std::byte* from, std::byte* to, std::int64_t width) {
    std::memcpy(to, from, width);
  }
};

/// Asks for the start of a cell. The hardware follows on from there.
template <class Cell>
HWY_INLINE void prefetch(const std::byte* cell, std::int64_t width) {
  __builtin_prefetch(cell);
  if constexpr (Cell::most > 16) {
    const std::int64_t last = HWY_MIN(width, 8 * line_bytes) - 1;
    for (std::int64_t at = last; at > 0; at -= line_bytes) __builtin_prefetch(cell + at);
  }
}

/// For cells that are too far apart for the hardware to see a stream: asks for each while it moves an earlier one.
template <class Cell>
void move_scattered(const Panel& panel, const std::byte* from, std::byte* to) {
  const auto [rows, columns, width] = panel;
  const bool reads_far = std::abs(columns.from_stride) > std::abs(columns.to_stride);
  const std::byte* far = reads_far ? from : to;
  const std::int64_t row_stride = reads_far ? rows.from_stride : rows.to_stride;
  const std::int64_t column_stride = reads_far ? columns.from_stride : columns.to_stride;
  const std::int64_t ahead = HWY_MIN(columns.count, 12);
  for (std::int64_t row = 0; row < rows.count; ++row) {
    for (std::int64_t i = 0; i < columns.count; ++i) {
      const bool wraps = i + ahead >= columns.count;
      if (!wraps || row + 1 < rows.count)
        prefetch<Cell>(
            far + (row + (wraps ? 1 : 0)) * row_stride + (i + ahead - (wraps ? columns.count : 0)) * column_stride,
            width);
      Cell::move(from + row * rows.from_stride + i * columns.from_stride,
                 to + row * rows.to_stride + i * columns.to_stride, width);
    }
  }
}

template <class Cell>
void move_strided(const Panel& panel, const std::byte* from, std::byte* to) {
  const auto [rows, columns, width] = panel;
  if constexpr (Cell::most >= line_bytes && Cell::most <= ByLines::most) {
    if (HWY_MAX(std::abs(columns.from_stride), std::abs(columns.to_stride)) >= width + 4 * line_bytes)
      return move_scattered<Cell>(panel, from, to);
  }
  for (std::int64_t row = 0; row < rows.count; ++row) {
    const std::byte* source = from + row * rows.from_stride;
    std::byte* destination = to + row * rows.to_stride;
#pragma GCC unroll 4
    for (std::int64_t i = 0; i < columns.count; ++i) {
      Cell::move(source + i * columns.from_stride, destination + i * columns.to_stride, width);
    }
  }
}

template <class Cell>
void move_listed(const std::byte* from, Offsets from_offsets, std::byte* to, Offsets to_offsets, std::int64_t count,
                 std::int64_t width) {
  constexpr std::int64_t ahead = Cell::most <= 16 ? 32 : Cell::most <= 128 ? 16 : 4;
  std::int64_t i = 0;
  if (from_offsets.list != nullptr && to_offsets.list == nullptr) {
    for (; i + ahead < count; ++i) {
      prefetch<Cell>(from + from_offsets.list[i + ahead], width);
      Cell::move(from + from_offsets.list[i], to + i * to_offsets.stride, width);
    }
  } else if (to_offsets.list != nullptr) {
    for (; i + ahead < count; ++i) {
      if (from_offsets.list != nullptr) prefetch<Cell>(from + from_offsets.list[i + ahead], width);
      prefetch<Cell>(to + to_offsets.list[i + ahead], width);
      Cell::move(from + from_offsets[i], to + to_offsets.list[i], width);
    }
  }
  for (; i < count; ++i) Cell::move(from + from_offsets[i], to + to_offsets[i], width);
}

struct CellKernels {
  PanelKernel strided;
  decltype(&move_indexed) listed;
};

/// Those of the first Cell that is wide enough.
template <class Cell, class... Wider>
HWY_INLINE CellKernels first_for(std::int64_t width) {
  if constexpr (sizeof...(Wider) > 0) {
    if (width > Cell::most) return first_for<Wider...>(width);
  }
  return {move_strided<Cell>, move_listed<Cell>};
}

CellKernels kernels_for(std::int64_t width) {
  if (width <= line_bytes && (width & (width - 1)) == 0) {
    return first_for<Exactly<1>, Exactly<2>, Exactly<4>, Exactly<8>, Exactly<16>, Exactly<32>, Exactly<64>>(width);
  }
  return first_for<BothEnds<2>, BothEnds<4>, BothEnds<8>, BothEnds<16>, BothEnds<32>, BothEnds<64>, ByLines, ByLibrary>(
      width);
}

PanelKernel find_strided(std::int64_t width) { return kernels_for(width).strided; }

decltype(&move_indexed) find_listed(std::int64_t width) { return kernels_for(width).listed; }

}  // namespace
}  // namespace tstore::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tstore::kernels {

HWY_EXPORT(find_strided);
HWY_EXPORT(find_listed);

PanelKernel cell_kernel(std::int64_t width) { return HWY_DYNAMIC_DISPATCH(find_strided)(width); }

void move_indexed(const std::byte* from, Offsets from_offsets, std::byte* to, Offsets to_offsets, std::int64_t count,
                  std::int64_t width) {
  HWY_DYNAMIC_DISPATCH(find_listed)(width)(from, from_offsets, to, to_offsets, count, width);
}

}  // namespace tstore::kernels
#endif
