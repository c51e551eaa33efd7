// Shared mappings of files.
#pragma once

#include <memory>
#include <optional>

#include "mmap/file.hpp"

namespace tstore {

/// The first `size` bytes of a file, shared with every other mapping of it. It outlives the descriptor, and keeps that
/// descriptor's locks, except on overlayfs. It may reach past the file's end, where touching it raises SIGBUS.
class Mapping {
 public:
  /// With copy_on_write, stores stay in this mapping.
  enum class Access { read, write, copy_on_write };

  /// With InChild::closed, a forked child does not have the mapping, and must neither use nor destroy it.
  Mapping(const File& file, std::uint64_t size, Access access, File::InChild in_child = File::InChild::kept);
  ~Mapping();
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  [[nodiscard]] std::byte* data() const { return bytes_.data(); }
  [[nodiscard]] MutableBytes bytes() const { return bytes_; }
  /// Whether the page under `address`, which is inside the file, is in memory. Linux tells only those who own the file
  /// or may write it. For others this finds out by loading the page, if the mapping reaches well past the file's end.
  [[nodiscard]] bool is_resident(const std::byte* address) const noexcept;
  /// Syncs the file. Unlike a newly opened descriptor, it also reports a failed write that another was told of.
  /// Returns 0 or an errno value.
  [[nodiscard]] int sync() const;

 private:
  struct Region;
  std::unique_ptr<Region> region_;
  MutableBytes bytes_;
  bool hides_residency_ = false;
};

/// Whether two runs of memory share a byte, either by address or as two Mappings of one file.
[[nodiscard]] bool share_bytes(Bytes a, Bytes b);

}  // namespace tstore
