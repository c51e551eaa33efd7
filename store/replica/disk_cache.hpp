// A bounded folder of bytes that were fetched, which processes may share.
#pragma once

#include <atomic>
#include "buffers/memory/scratch.hpp"
#include "mmap/file.hpp"
#include "store/replica/extent.hpp"

namespace tstore {

/// A file is named by its size and checksum, and checked at each use, so it needs no sync and is never stale. A cache
/// that cannot be read or written only misses. Thread-safe.
class DiskCache {
 public:
  /// Throws if the folder cannot be made.
  DiskCache(const Path& folder, std::uint64_t capacity);

  /// Null on a miss.
  [[nodiscard]] Scratch find(const Extent& extent) const;
  void insert(const Extent& extent, Bytes bytes);

 private:
  [[nodiscard]] Path path_of(const Extent& extent) const;
  /// Removes the least recently used, until the files leave room for what is added before the next time.
  void trim() const;

  const Path folder_;
  const std::uint64_t capacity_;
  std::atomic<std::uint64_t> added_;
};

}  // namespace tstore
