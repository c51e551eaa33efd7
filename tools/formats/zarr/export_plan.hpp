// How an export lays out each array, and the metadata that says so.
#pragma once

#include "tools/formats/zarr/compressor.hpp"
#include "tools/formats/zarr/layout.hpp"

namespace tstore::formats::zarr {

/// The names and texts of a node's metadata files.
using Documents = std::vector<std::pair<std::string, std::string>>;

/// The one asked for, or else 2 for an OME image before version 0.5, or else 3. Throws InvalidArgument.
[[nodiscard]] int version_for(const Contents& contents);
[[nodiscard]] Documents group_documents(int version, const Attributes& attrs);

struct ArrayPlan {
  /// Throws InvalidArgument or InvalidType for what that version cannot hold.
  ArrayPlan(const Member& member, const Contents& contents, int version);

  Shape chunks;
  /// Its chunks are the files: shards, if there are any.
  Layout files;
  bool has_shards = false;
  /// What readers show for a chunk that is absent. Without it, every chunk is written.
  std::optional<View> fill;
  Documents documents;
  /// The attributes that xarray could not read.
  std::vector<std::string> left_out;
};

}  // namespace tstore::formats::zarr
