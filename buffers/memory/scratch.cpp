#include "buffers/memory/scratch.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <new>

#include <tstore/error.hpp>

#include "buffers/memory/allocator.hpp"
#include "buffers/memory/poison.hpp"
#include "mmap/base/fork.hpp"

namespace tstore {
namespace {

using Block = BestFitAllocator::Block;

constexpr std::size_t idle_limit = std::size_t{64} << 20;
constexpr std::size_t largest_spare = std::size_t{1} << 20;

// Poisoned bytes after each block. Without them an overrun of a round size would land in a live neighbour, unreported.
constexpr std::size_t red_zone = can_poison ? BestFitAllocator::granule : 0;

/// The allocator, behind one spare block for each CPU. A loop over chunks so takes no lock, and gets the memory that
/// is already in its own CPU's cache.
class ChunkMemory {
 public:
  const Block* take(std::size_t size) {
    const Block* spare = local_spare().exchange(nullptr, std::memory_order_acquire);
    if (spare != nullptr && spare->requested_size == size) return spare;
    allocator_.free(spare);
    return allocator_.allocate(size);
  }

  void give_back(const Block* block) noexcept {
    if (block->size <= largest_spare) block = local_spare().exchange(block, std::memory_order_acq_rel);
    allocator_.free(block);
  }

  MemoryDump dump() {
    for (Spare& spare : spares_) allocator_.free(spare.block.exchange(nullptr, std::memory_order_acquire));
    return allocator_.dump();
  }

 private:
  struct alignas(128) Spare {
    std::atomic<const Block*> block{nullptr};
  };

  std::atomic<const Block*>& local_spare() {
    return spares_[static_cast<unsigned>(sched_getcpu()) % spares_.size()].block;
  }

  std::array<Spare, 64> spares_;
  BestFitAllocator allocator_{anonymous_regions(), {.name = "tstore_chunks", .idle_limit = idle_limit, .poison = true}};
};

}  // namespace

void ScratchDeleter::operator()(const std::byte* data) const noexcept {
  // A std::shared_ptr may call its deleter with null.
  if (data == nullptr || epoch != fork_epoch()) return;
  const auto* owned = static_cast<const Block*>(block);
  poison(data, owned->size);
  process_wide<ChunkMemory>().give_back(owned);
}

Scratch make_scratch(std::size_t size) {
  if (size == 0) return nullptr;
  try {
    // The sum may wrap.
    const Block* block = process_wide<ChunkMemory>().take(std::max(size, size + red_zone));
    unpoison(block->data, size);
    poison(block->data + size, block->size - size);
    return {block->data, ScratchDeleter{block, fork_epoch()}};
  } catch (const NoSpace&) {
    throw std::bad_alloc();
  }
}

MemoryDump dump_chunk_memory() { return process_wide<ChunkMemory>().dump(); }

}  // namespace tstore
