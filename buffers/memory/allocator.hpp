// A best-fit allocator that coalesces free neighbours, by the rules of TensorFlow's BFC allocator (docs/memory.md).
#pragma once

#include <limits>

#include <tstore/memory.hpp>

#include "buffers/memory/regions.hpp"

namespace tstore {

struct AllocatorOptions {
  /// For dumps and messages.
  std::string name;
  /// The most that the regions may add up to.
  std::size_t limit = std::numeric_limits<std::size_t>::max();
  /// Regions start at 2 MiB and double. Otherwise the first allocation takes the whole limit, so set one.
  bool allow_growth = true;
  /// Gives wholly free regions back when that makes room for a request.
  bool garbage_collection = false;
  /// Departs from TensorFlow's rules where memory runs short. Rather than refuse a request, it takes back what blocks
  /// were given beyond theirs, and trades the free pages of its regions for a new one. If the source refuses a region,
  /// it asks for half, to leave the rest of the process some.
  bool thrifty = false;
  /// If positive, the share of the limit that a block may waste, in place of 128 MiB.
  double fragmentation_fraction = 0;
  /// Once more than this has been freed and not used again, about half goes back to the source.
  std::size_t idle_limit = std::numeric_limits<std::size_t>::max();
  /// Has AddressSanitizer report any access outside the requested bytes of live blocks.
  bool poison = false;
};

/// Keeps its records apart from the memory, which it never touches. Threads may share it; a forked child may not.
class BestFitAllocator {
 public:
  /// Blocks start at multiples of this from their region's start.
  static constexpr std::size_t granule = 256;

  /// Uninitialized memory. The allocator owns this record, which is constant until the block is freed, but for the
  /// `size` of a thrifty allocator's.
  struct Block {
    std::byte* data = nullptr;
    std::size_t size = 0;
    std::size_t requested_size = 0;
    /// Only this many of its first bytes may have been handed out before. The rest are as the source gave them.
    std::size_t recycled_size = 0;
  };

  /// Takes no memory until the first allocation.
  BestFitAllocator(RegionSource source, AllocatorOptions options);
  /// Gives back every region, with any blocks still in it.
  ~BestFitAllocator();
  BestFitAllocator(const BestFitAllocator&) = delete;
  BestFitAllocator& operator=(const BestFitAllocator&) = delete;

  /// Null for a size of 0. Throws NoSpace at the limit or if the source has no room, and the source's other errors.
  [[nodiscard]] const Block* allocate(std::size_t size);
  /// Adds one free region of `size` bytes, or of as many as the limit allows. Throws the source's errors.
  void reserve(std::size_t size);
  /// Takes a live block of this allocator, or null.
  void free(const Block* block) noexcept;
  /// Gives back the regions that hold no block, and returns their size. Growth resumes from the size that is left.
  std::size_t release_free_regions() noexcept;

  /// The sum of the regions.
  [[nodiscard]] std::size_t pool_bytes() const;
  [[nodiscard]] AllocatorStats stats() const;
  /// Zeroes the count and the largest size, and lowers the peak to the present use.
  void clear_stats();
  [[nodiscard]] MemoryDump dump() const;

 private:
  class Pool;
  std::unique_ptr<Pool> pool_;
};

}  // namespace tstore
