// Transposes: in tiles, or by interleaving where one side has two to four channels. Tiles at the edges overlap their
// neighbours, so no kernel has a scalar tail.
#include <algorithm>

#include "buffers/kernels/panel.hpp"
#include "buffers/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "buffers/kernels/transpose.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tstore::kernels::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

PanelKernel find_kernel(const Panel& /*panel*/) { return nullptr; }

#else

namespace hn = hwy::HWY_NAMESPACE;

template <class D>
HWY_INLINE hn::Vec<D> load(D d, const std::byte* from) {
  return hn::LoadU(d, reinterpret_cast<const hn::TFromD<D>*>(from));
}

template <class D>
HWY_INLINE void store(hn::Vec<D> values, D d, std::byte* to) {
  hn::StoreU(values, d, reinterpret_cast<hn::TFromD<D>*>(to));
}

/// A vector whose 16-byte blocks lie `stride` apart.
template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const std::byte* from, std::int64_t stride) {
  constexpr std::int64_t blocks = hn::MaxLanes(d) * sizeof(hn::TFromD<D>) / 16;
  if constexpr (blocks == 1) {
    return load(d, from);
  } else {
    constexpr hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, from + blocks / 2 * stride, stride), load_blocks(half, from, stride));
  }
}

/// Turns 16 bytes from each of a vector's worth of columns into one vector for each row.
template <class D>
HWY_INLINE void transpose_tile(D d, const std::byte* from, std::int64_t from_stride, std::byte* to,
                               std::int64_t to_stride) {
  constexpr std::int64_t side = 16 / sizeof(hn::TFromD<D>);
  hn::Vec<D> vectors[2][side];
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < side; ++i) vectors[0][i] = load_blocks(d, from + i * from_stride, side * from_stride);
  // Each perfect shuffle rotates the bits of (vector, lane) by one, until the two have changed places.
  int now = 0;
#pragma GCC unroll 4
  for (std::int64_t rotated = 1; rotated < side; rotated *= 2, now ^= 1) {
#pragma GCC unroll 8
    for (std::int64_t i = 0; i < side / 2; ++i) {
      vectors[now ^ 1][2 * i] = hn::InterleaveLower(d, vectors[now][i], vectors[now][i + side / 2]);
      vectors[now ^ 1][2 * i + 1] = hn::InterleaveUpper(d, vectors[now][i], vectors[now][i + side / 2]);
    }
  }
#pragma GCC unroll 16
  for (std::int64_t i = 0; i < side; ++i) store(vectors[now][i], d, to + i * to_stride);
}

template <class D>
void transpose_tiles(const Panel& panel, const std::byte* from, std::byte* to) {
  constexpr std::int64_t width = sizeof(hn::TFromD<D>);
  constexpr std::int64_t tile_rows = 16 / width;
  constexpr std::int64_t tile_columns = hn::MaxLanes(D());
  // A band of rows uses up each cache line of the source that it touches.
  constexpr std::int64_t band_rows = 64 / width;
  const CopyAxis rows = panel.rows;
  const CopyAxis columns = panel.columns;
  for (std::int64_t band = 0; band < rows.count; band += band_rows) {
    const std::int64_t band_end = std::min(band + band_rows, rows.count);
    for (std::int64_t next_column = 0; next_column < columns.count; next_column += tile_columns) {
      const std::int64_t column = std::min(next_column, columns.count - tile_columns);
      for (std::int64_t next_row = band; next_row < band_end; next_row += tile_rows) {
        const std::int64_t row = std::min(next_row, rows.count - tile_rows);
        transpose_tile(D(), from + column * columns.from_stride + row * width, columns.from_stride,
                       to + row * rows.to_stride + column * width, rows.to_stride);
      }
    }
  }
}

/// From pixels of adjacent channels to one row for each channel.
template <int Channels, class D>
void split_channels(const Panel& panel, const std::byte* from, std::byte* to) {
  using T = hn::TFromD<D>;
  constexpr D d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  const std::int64_t count = panel.columns.count;
  const std::int64_t stride = panel.rows.to_stride;
  for (std::int64_t next = 0; next < count; next += lanes) {
    const std::int64_t i = std::min(next, count - lanes);
    const T* pixels = reinterpret_cast<const T*>(from) + i * Channels;
    hn::Vec<D> v[Channels];
    if constexpr (Channels == 2) hn::LoadInterleaved2(d, pixels, v[0], v[1]);
    if constexpr (Channels == 3) hn::LoadInterleaved3(d, pixels, v[0], v[1], v[2]);
    if constexpr (Channels == 4) hn::LoadInterleaved4(d, pixels, v[0], v[1], v[2], v[3]);
    for (int channel = 0; channel < Channels; ++channel) store(v[channel], d, to + channel * stride + i * sizeof(T));
  }
}

template <int Channels, class D>
void join_channels(const Panel& panel, const std::byte* from, std::byte* to) {
  using T = hn::TFromD<D>;
  constexpr D d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  const std::int64_t count = panel.rows.count;
  const std::int64_t stride = panel.columns.from_stride;
  for (std::int64_t next = 0; next < count; next += lanes) {
    const std::int64_t i = std::min(next, count - lanes);
    hn::Vec<D> v[Channels];
    for (int channel = 0; channel < Channels; ++channel) v[channel] = load(d, from + channel * stride + i * sizeof(T));
    T* pixels = reinterpret_cast<T*>(to) + i * Channels;
    if constexpr (Channels == 2) hn::StoreInterleaved2(v[0], v[1], d, pixels);
    if constexpr (Channels == 3) hn::StoreInterleaved3(v[0], v[1], v[2], d, pixels);
    if constexpr (Channels == 4) hn::StoreInterleaved4(v[0], v[1], v[2], v[3], d, pixels);
  }
}

template <class T>
PanelKernel kernel_for(const CopyAxis& rows, const CopyAxis& columns) {
  constexpr std::int64_t width = sizeof(T);
  using Wide = hn::CappedTag<T, 32 / width>;
  constexpr std::int64_t lanes = hn::MaxLanes(Wide());
  if (columns.count >= lanes && columns.from_stride == rows.count * width) {
    if (rows.count == 2) return split_channels<2, Wide>;
    if (rows.count == 3) return split_channels<3, Wide>;
    if (rows.count == 4) return split_channels<4, Wide>;
  }
  if (rows.count >= lanes && rows.to_stride == columns.count * width) {
    if (columns.count == 2) return join_channels<2, Wide>;
    if (columns.count == 3) return join_channels<3, Wide>;
    if (columns.count == 4) return join_channels<4, Wide>;
  }
  if (rows.count < 16 / width || columns.count < 16 / width) return nullptr;
  return columns.count >= lanes ? transpose_tiles<Wide> : transpose_tiles<hn::Full128<T> >;
}

PanelKernel find_kernel(const Panel& panel) {
  if (panel.rows.from_stride != panel.width || panel.columns.to_stride != panel.width) return nullptr;
  if (panel.columns.from_stride == 0) return nullptr;
  switch (panel.width) {
    case 1: return kernel_for<std::uint8_t>(panel.rows, panel.columns);
    case 2: return kernel_for<std::uint16_t>(panel.rows, panel.columns);
    case 4: return kernel_for<std::uint32_t>(panel.rows, panel.columns);
    case 8: return kernel_for<std::uint64_t>(panel.rows, panel.columns);
    default: return nullptr;
  }
}

#endif

}  // namespace
}  // namespace tstore::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tstore::kernels {

HWY_EXPORT(find_kernel);

PanelKernel transpose_kernel(const Panel& panel) { return HWY_DYNAMIC_DISPATCH(find_kernel)(panel); }

}  // namespace tstore::kernels
#endif
