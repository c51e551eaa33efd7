// Finding the arrays and groups under a folder.
#pragma once

#include "tools/formats/zarr/layout.hpp"

namespace tstore::formats::zarr {

inline constexpr std::size_t max_nodes = 100'000;

struct Hierarchy {
  struct Array {
    /// Under the root, and empty for the root itself.
    std::string path;
    Layout layout;
  };
  Contents contents;
  /// One for each member.
  std::vector<Array> arrays;
};

/// Whether the folder is an array or a group, of either version.
[[nodiscard]] bool has_metadata(const Path& folder);
/// Throws DamagedFile, naming the document at fault, or Unsupported.
[[nodiscard]] Hierarchy read_hierarchy(const Path& root);

}  // namespace tstore::formats::zarr
