// Moving elements between two layouts, converting on the way. Source and destination must not overlap.
#pragma once

#include <tstore/view.hpp>

#include "buffers/kernels/panel.hpp"
#include "buffers/view/converter.hpp"
#include "buffers/view/loops.hpp"
#include "mmap/base/wire.hpp"

namespace tstore {

[[nodiscard]] inline Encoding encoding_of(const View& view) {
  return {view.dtype(), view.byte_order() != std::endian::native};
}

/// A copy of one strided block, prepared once (axes merged and ordered, a kernel chosen) and run at any addresses.
/// It never allocates, and threads may share it.
class BlockCopy {
 public:
  /// At most max_rank axes, in any order. None means one element.
  BlockCopy(const Conversion& conversion, std::span<const CopyAxis> axes);

  void run(const std::byte* from, std::byte* to) const;
  /// Gathers or scatters `count` blocks. Where destinations repeat, the last one wins.
  void run_indexed(const std::byte* from, Offsets from_offsets, std::byte* to, Offsets to_offsets,
                   std::int64_t count) const;

 private:
  void convert_indexed(const std::byte* from, Offsets from_offsets, std::byte* to, Offsets to_offsets,
                       std::int64_t count) const;

  Converter converter_;
  Loops loops_;
  kernels::PanelKernel move_ = nullptr;  ///< Null if the elements are converted.
};

/// Throws the InvalidArgument that a checked copy of `source` to `dtype` would. Reads nothing if every value fits.
void check_cast(const View& source, DType dtype);

/// The memory from a view's lowest byte to its highest.
[[nodiscard]] Bytes extent_of(const View& view);

/// Whether every element of `bytes` has the bits of `element`. Stops at the first difference.
[[nodiscard]] bool is_filled_with(Bytes bytes, Bytes element);
void fill_with(MutableBytes bytes, Bytes element);

}  // namespace tstore
