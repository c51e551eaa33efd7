// The attribute "columns", a list with a name for each position on a tensor's last axis. It must stay true.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

inline constexpr const char* columns_key = "columns";

/// Rewrites the names for a region of a tensor of `shape`, or removes them if its columns are not the tensor's.
void slice_columns(Attributes& attrs, const Shape& shape, const Region& region);

/// Throws InvalidArgument if both have names, and they differ. `owner` says whose the first are.
void check_same_columns(const Attributes& known, std::string_view owner, const Attributes& added);

/// For assigning a member, whose shape fits, to a region: the member's position for each of the region's columns, if
/// their names give another order than theirs. Throws InvalidArgument if both have names, and those do not pair up.
[[nodiscard]] std::optional<std::vector<std::int64_t>> match_columns(const Member& member, const Tensor& tensor,
                                                                     const Region& region);

}  // namespace tstore::formats
