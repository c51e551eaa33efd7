// Where an allocator gets its memory.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>

namespace tstore {

/// Writable memory, zeros at first, that goes back to its source on destruction.
class MemoryRegion {
 public:
  MemoryRegion() = default;
  MemoryRegion(const MemoryRegion&) = delete;
  MemoryRegion& operator=(const MemoryRegion&) = delete;
  virtual ~MemoryRegion() = default;

  [[nodiscard]] virtual std::byte* data() const = 0;
  /// Says that the contents of a part are no longer needed. The part stays usable.
  virtual void discard(std::span<std::byte> /*part*/) noexcept {}
  /// Gives the whole pages of a part back for good, but for their addresses.
  virtual void release(std::span<std::byte> part) noexcept { discard(part); }
};

/// Gives a region of that many bytes, or throws. NoSpace means that a smaller one may still be had.
using RegionSource = std::function<std::unique_ptr<MemoryRegion>(std::size_t)>;

/// Private memory, on huge pages where the system has them. A forked child gets a copy.
[[nodiscard]] RegionSource anonymous_regions();

/// Mappings of nameless files in `folder`, which may exceed RAM and vanish with the process. Their disk space is
/// reserved, so a full disk is NoSpace and never SIGBUS. A forked child shares the bytes, so it must not allocate
/// there.
[[nodiscard]] RegionSource file_regions(const std::filesystem::path& folder);

}  // namespace tstore
