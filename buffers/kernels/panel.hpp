// Kernels that move bits between two layouts. They read nothing outside the source's extent, and write only the
// destination's cells. Addresses need no alignment.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tstore {

/// One loop of a copy. Strides are in bytes, of any sign; a source stride of 0 repeats the element.
struct CopyAxis {
  std::int64_t count;
  std::int64_t from_stride;
  std::int64_t to_stride;
};

/// Where the i-th block of an indexed copy starts: `list[i]` bytes from the base, or `i * stride` without a list.
struct Offsets {
  const std::int64_t* list = nullptr;
  std::int64_t stride = 0;
  std::int64_t operator[](std::int64_t i) const { return list != nullptr ? list[i] : i * stride; }
};

namespace kernels {

/// A two-dimensional block of cells, each `width` bytes.
struct Panel {
  CopyAxis rows;
  CopyAxis columns;
  std::int64_t width;
};

/// Valid only for the panel that it was chosen for.
using PanelKernel = void (*)(const Panel& panel, const std::byte* from, std::byte* to);

/// For columns that are contiguous in the source and rows that are contiguous in the destination. Otherwise null.
[[nodiscard]] PanelKernel transpose_kernel(const Panel& panel);
/// For rows that are filled, reversed, or stepped through by 2, 3 or 4 on one side. Otherwise null.
[[nodiscard]] PanelKernel strided_kernel(const Panel& panel);
/// For any panel: moves one cell at a time.
[[nodiscard]] PanelKernel cell_kernel(std::int64_t width);

[[nodiscard]] inline PanelKernel fastest_kernel(const Panel& panel) {
  if (panel.width <= 8 && panel.columns.count > 1) {
    if (const PanelKernel kernel = transpose_kernel(panel)) return kernel;
    if (const PanelKernel kernel = strided_kernel(panel)) return kernel;
  }
  return cell_kernel(panel.width);
}

/// Gathers or scatters `count` cells, in order.
void move_indexed(const std::byte* from, Offsets from_offsets, std::byte* to, Offsets to_offsets, std::int64_t count,
                  std::int64_t width);

}  // namespace kernels
}  // namespace tstore
