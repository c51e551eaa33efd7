// Fills, reversal, and gathers and scatters with a small step, a vector at a time. A row's last vector overlaps the one
// before it, so no kernel has a scalar tail.
#include <array>
#include <cstring>

#include "buffers/kernels/panel.hpp"
#include "buffers/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "buffers/kernels/strided.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tstore::kernels::HWY_NAMESPACE {
namespace {

#if HWY_TARGET == HWY_SCALAR

PanelKernel find_kernel(const Panel& /*panel*/) { return nullptr; }

#else

namespace hn = hwy::HWY_NAMESPACE;

/// Runs `Row` on each row of a panel.
template <class T, void (*Row)(const T*, T*, std::int64_t)>
void by_rows(const Panel& panel, const std::byte* from, std::byte* to) {
  const CopyAxis rows = panel.rows;
  const std::int64_t count = panel.columns.count;
  for (std::int64_t row = 0; row < rows.count; ++row) {
    Row(reinterpret_cast<const T*>(from + row * rows.from_stride), reinterpret_cast<T*>(to + row * rows.to_stride),
        count);
  }
}

template <class D, class T = hn::TFromD<D> >
HWY_INLINE void fill_row(const T* from, T* to, std::int64_t count) {
  constexpr D d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  T value;
  std::memcpy(&value, reinterpret_cast<const std::byte*>(from), sizeof value);
  const auto values = hn::Set(d, value);
  for (std::int64_t i = 0; i < count - lanes; i += lanes) hn::StoreU(values, d, to + i);
  hn::StoreU(values, d, to + count - lanes);
}

/// The lanes at `first`, first - 1, and so on.
template <class D>
HWY_INLINE hn::Vec<D> load_backwards(D d, const hn::TFromD<D>* first) {
  const auto values = hn::LoadU(d, first - (hn::MaxLanes(d) - 1));
  if constexpr (sizeof(*first) <= 2) {
    // Highway cannot reverse 8-bit lanes, and is slow with 16-bit ones.
    alignas(16) static constexpr std::uint8_t backwards[2][16] = {
        {15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0}, {14, 15, 12, 13, 10, 11, 8, 9, 6, 7, 4, 5, 2, 3, 0, 1}};
    const auto order = hn::LoadDup128(hn::Repartition<std::uint8_t, D>(), backwards[sizeof(*first) - 1]);
    return hn::ReverseBlocks(d, hn::TableLookupBytes(values, hn::BitCast(d, order)));
  } else {
    return hn::Reverse(d, values);
  }
}

template <class D, class T = hn::TFromD<D> >
HWY_INLINE void reverse_row(const T* from, T* to, std::int64_t count) {
  constexpr D d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  const std::int64_t last = count - lanes;
  for (std::int64_t i = 0; i < last; i += lanes) hn::StoreU(load_backwards(d, from - i), d, to + i);
  hn::StoreU(load_backwards(d, from - last), d, to + last);
}

/// Reads Step vectors, and keeps the lane at `Phase` in each group of Step.
template <int Step, int Phase, class D>
HWY_INLINE hn::Vec<D> load_every(D d, const hn::TFromD<D>* from) {
  if constexpr (Step == 1) {
    return hn::LoadU(d, from);
  } else if constexpr (Step == 3) {
    hn::Vec<D> phases[3];
    hn::LoadInterleaved3(d, from, phases[0], phases[1], phases[2]);
    return phases[Phase];
  } else {
    constexpr int half = Step / 2;
    const auto low = load_every<half, Phase % half>(d, from);
    const auto high = load_every<half, Phase % half>(d, from + half * hn::MaxLanes(d));
    return Phase < half ? hn::ConcatEven(d, high, low) : hn::ConcatOdd(d, high, low);
  }
}

/// Needs more elements than one vector has.
template <int Step, class D, class T = hn::TFromD<D> >
HWY_INLINE void gather_row(const T* from, T* to, std::int64_t count) {
  constexpr D d;
  constexpr std::int64_t lanes = hn::MaxLanes(d);
  const std::int64_t last = count - lanes;
  for (std::int64_t i = 0; i < last; i += lanes) hn::StoreU(load_every<Step, 0>(d, from + i * Step), d, to + i);
  // This one reads the gaps before its elements, since the gap after the last may lie outside the source.
  hn::StoreU(load_every<Step, Step - 1>(d, from + last * Step - (Step - 1)), d, to + last);
}

template <class D, class T = hn::TFromD<D> >
PanelKernel packing_kernel(const CopyAxis& columns) {
  constexpr std::int64_t width = sizeof(T);
  constexpr std::int64_t lanes = hn::MaxLanes(D());
  if (columns.count >= lanes) {
    if (columns.from_stride == 0) return by_rows<T, fill_row<D> >;
    if (columns.from_stride == -width) return by_rows<T, reverse_row<D> >;
  }
  if constexpr (width < 8) {
    if (columns.count > lanes) {
      if (columns.from_stride == 2 * width) return by_rows<T, gather_row<2, D> >;
      if (columns.from_stride == 3 * width) return by_rows<T, gather_row<3, D> >;
      if (columns.from_stride == 4 * width) return by_rows<T, gather_row<4, D> >;
    }
  }
  if constexpr (lanes * width > 16) return packing_kernel<hn::Full128<T> >(columns);
  return nullptr;
}

// Only AVX-512 has a fast store that leaves the bytes between its lanes untouched.
#if HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_AVX3_DL

/// For each byte of the destination, which of 16 source bytes it receives, or -1.
template <int Step, int Width>
constexpr std::array<std::int8_t, 64> spread_table = [] {
  std::array<std::int8_t, 64> table{};
  table.fill(-1);
  for (int byte = 0; byte < 16; ++byte) {
    table[byte / Width * Width * Step + byte % Width] = static_cast<std::int8_t>(byte);
  }
  return table;
}();

template <int Step, int Width>
HWY_INLINE void scatter_row(const std::int8_t* from, std::int8_t* to, std::int64_t count) {
  constexpr hn::CappedTag<std::int8_t, 32> d;
  const std::int64_t size = count * Width;
  for (std::int64_t next = 0; next < size; next += 16) {
    const std::int64_t at = HWY_MIN(next, size - 16);
    const auto values = hn::LoadDup128(d, from + at);
    for (int part = 0; part < 16 * Step; part += 32) {
      const auto sources = hn::LoadU(d, spread_table<Step, Width>.data() + part);
      const auto selected = hn::Gt(sources, hn::Set(d, -1));
      hn::BlendedStore(hn::TableLookupBytes(values, sources), selected, d, to + at * Step + part);
    }
  }
}

template <std::int64_t Width>
PanelKernel spreading_kernel(const CopyAxis& columns) {
  if constexpr (Width < 8) {
    if (columns.from_stride != Width || columns.count < 16 / Width) return nullptr;
    if (columns.to_stride == 2 * Width) return by_rows<std::int8_t, scatter_row<2, Width> >;
    if (columns.to_stride == 3 * Width) return by_rows<std::int8_t, scatter_row<3, Width> >;
    if (columns.to_stride == 4 * Width) return by_rows<std::int8_t, scatter_row<4, Width> >;
  }
  return nullptr;
}

#else

template <std::int64_t Width>
PanelKernel spreading_kernel(const CopyAxis& /*columns*/) {
  return nullptr;
}

#endif

template <class T>
PanelKernel kernel_for(const CopyAxis& columns) {
  constexpr std::int64_t width = sizeof(T);
  return columns.to_stride == width ? packing_kernel<hn::CappedTag<T, 32 / width> >(columns)
                                    : spreading_kernel<width>(columns);
}

PanelKernel find_kernel(const Panel& panel) {
  switch (panel.width) {
    case 1: return kernel_for<std::uint8_t>(panel.columns);
    case 2: return kernel_for<std::uint16_t>(panel.columns);
    case 4: return kernel_for<std::uint32_t>(panel.columns);
    case 8: return kernel_for<std::uint64_t>(panel.columns);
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

PanelKernel strided_kernel(const Panel& panel) { return HWY_DYNAMIC_DISPATCH(find_kernel)(panel); }

}  // namespace tstore::kernels
#endif
