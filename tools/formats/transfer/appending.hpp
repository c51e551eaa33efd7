// Growing a tensor to make room for a file's array.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

struct Room {
  Selection place;
  /// The length that the axis had.
  std::int64_t start = 0;
};

/// Along the first axis. The member may also be a single row. Throws InvalidArgument if its shape or columns differ.
[[nodiscard]] Room add_rows(const Tensor& tensor, const Member& member);
[[nodiscard]] Room extend_axis(const Tensor& tensor, std::size_t axis, std::int64_t length);

}  // namespace tstore::formats
