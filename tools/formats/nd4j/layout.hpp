// The buffer of shape information that starts an ND4J array: rank, extents, strides, flags, a hint and the order.
#pragma once

#include "tools/formats/base/byte_source.hpp"

namespace tstore::formats::nd4j {

/// The attribute in which an imported tensor keeps its order, "c" or "f", for export.
inline constexpr const char* order_attribute = "nd4j.order";
[[nodiscard]] inline std::string order_json(bool fortran_order) { return fortran_order ? R"("f")" : R"("c")"; }

/// Element (i, j, ...) is number offset + i * strides[0] + j * strides[1] + ... of the data buffer.
struct Layout {
  Shape shape;
  /// 0 for an axis of extent 1, where files hold any number.
  Shape strides;
  std::int64_t offset = 0;
  /// What the array calls itself. Only the strides say where its elements are.
  bool fortran_order = false;
};

/// Throws DamagedFile, or Unsupported for a sparse array or more than max_rank axes.
[[nodiscard]] Layout read_layout(ByteSource& source, std::uint64_t source_size);
/// Throws DamagedFile unless a data buffer of `count` elements has every element of the layout.
void check_fits(const Layout& layout, std::int64_t count);

/// All that comes before the elements of a packed array, in the current version. ND4J has the type.
[[nodiscard]] std::string array_header(DType dtype, const Shape& shape, bool fortran_order);

}  // namespace tstore::formats::nd4j
