// Moving elements between two layouts, converting on the way. Source and destination must not overlap.
#pragma once

#include <tstore/view.hpp>

#include "mmap/base/wire.hpp"

namespace tstore {

struct Encoding {
  DType dtype;
  bool swapped = false;  ///< In the other byte order.
  bool operator==(const Encoding&) const = default;
};
[[nodiscard]] inline Encoding encoding_of(const View& view) {
  return {view.dtype(), view.byte_order() != std::endian::native};
}

/// Equal encodings copy the bits. A checked cast that fails throws InvalidArgument, leaving the output partly written.
struct Conversion {
  Encoding from;
  Encoding to;
  Cast cast = Cast::checked;
};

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
  Conversion conversion_;
};

/// Throws the InvalidArgument that a checked copy of `source` to `dtype` would. Reads nothing if every value fits.
void check_cast(const View& source, DType dtype);

/// The memory from a view's lowest byte to its highest.
[[nodiscard]] Bytes extent_of(const View& view);

/// Whether every element of `bytes` has the bits of `element`. Stops at the first difference.
[[nodiscard]] bool is_filled_with(Bytes bytes, Bytes element);
void fill_with(MutableBytes bytes, Bytes element);

}  // namespace tstore
