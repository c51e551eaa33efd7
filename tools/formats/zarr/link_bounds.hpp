// Where the links in a Zarr folder may lead. Any file can pass for a chunk, so a link could pull in a private one.
#pragma once

#include "mmap/file.hpp"

namespace tstore::formats::zarr {

/// The folder itself, and the place where git-annex or Hugging Face's cache keeps the contents of a checkout around it.
class LinkBounds {
 public:
  explicit LinkBounds(const Path& root);

  /// Throws Unsupported if `path` is a link to something outside. `name` is what the message calls it.
  void check(const Path& path, const Path& name) const;

 private:
  std::vector<Path> folders_;
};

}  // namespace tstore::formats::zarr
