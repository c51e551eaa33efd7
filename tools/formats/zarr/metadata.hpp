// The JSON documents that describe arrays and groups.
#pragma once

#include "tools/formats/zarr/layout.hpp"

namespace tstore::formats::zarr {

inline constexpr std::uint64_t max_document_bytes = 32 << 20;

/// An array or a group.
struct Node {
  bool is_array = false;
  /// Has no name. Of a group, only the attributes and the reason to skip it count.
  Member member;
  Layout layout;
};

// These throw DamagedFile, or Unsupported past a limit. What merely needs something that we lack has a skip_reason.

/// From zarr.json.
[[nodiscard]] Node parse_v3(std::string_view text);
/// From .zarray, or .zgroup if not `is_array`, and what parse_attributes made of .zattrs.
[[nodiscard]] Node parse_v2(std::string_view text, bool is_array, Attributes attrs);
[[nodiscard]] Attributes parse_attributes(std::string_view document);

/// `text` is UTF-8.
[[nodiscard]] std::string json_string(std::string_view text);
/// What an export calls an axis that has no name, since xarray needs one. An import takes it for no name.
[[nodiscard]] std::string stand_in_name(std::size_t axis, std::int64_t extent);

}  // namespace tstore::formats::zarr
