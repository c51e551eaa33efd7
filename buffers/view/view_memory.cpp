#include "buffers/view/view_memory.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

#include "mmap/paging.hpp"

namespace tstore {
namespace {

constexpr std::size_t cache_line_bytes = 64;
/// malloc reuses blocks up to this size. Larger ones it maps anew, and the kernel's clearing them costs as much as a
/// read.
constexpr std::size_t malloc_reuses_bytes = 32 << 20;
constexpr std::size_t max_spare_bytes = 256 << 20;

std::byte* aligned(void* start, std::size_t alignment) {
  std::size_t space = alignment;
  return static_cast<std::byte*>(std::align(alignment, 1, start, space));
}

bool is_large(std::size_t size) { return size >= 2 * huge_page_bytes; }
std::size_t alignment_for(std::size_t size) { return is_large(size) ? huge_page_bytes : cache_line_bytes; }

/// `storage` has room for `size` bytes and their alignment.
std::shared_ptr<std::byte> aligned_part(std::shared_ptr<void> storage, std::size_t size) {
  std::byte* data = aligned(storage.get(), alignment_for(size));
  if (is_large(size)) prefer_huge_pages({data, size});
  return {std::move(storage), data};
}

struct Block {
  explicit Block(std::size_t size)
      : storage(std::make_unique_for_overwrite<std::byte[]>(size + huge_page_bytes)),
        bytes(aligned(storage.get(), huge_page_bytes), size) {
    prefer_huge_pages(bytes);
  }

  std::unique_ptr<std::byte[]> storage;
  MutableBytes bytes;
};

/// The last block that was freed. With no lock, a fork at any moment is safe.
constinit std::atomic<Block*> spare{nullptr};

void keep_as_spare(Block* block) noexcept {
  offer_huge_pages(block->bytes);
  delete spare.exchange(block);
}

std::shared_ptr<std::byte> reuse_or_allocate(std::size_t size) {
  std::unique_ptr<Block> block(spare.exchange(nullptr));
  if (!block || block->bytes.size() < size || block->bytes.size() > size + size / 4) {
    block.reset();
    block = std::make_unique<Block>(size);
  }
  const std::shared_ptr<Block> owner(block.release(), keep_as_spare);
  return {owner, owner->bytes.data()};
}

}  // namespace

std::shared_ptr<std::byte> allocate_view_memory(std::size_t size) {
  if (size > malloc_reuses_bytes && size <= max_spare_bytes) return reuse_or_allocate(size);
  // The elements share one allocation with their reference count.
  return aligned_part(std::make_shared_for_overwrite<std::byte[]>(size + alignment_for(size)), size);
}

std::shared_ptr<std::byte> zeroed_view_memory(std::size_t size) {
  void* storage = std::calloc(size + alignment_for(size), 1);
  if (storage == nullptr) throw std::bad_alloc();
  return aligned_part({storage, [](void* block) { std::free(block); }}, size);
}

}  // namespace tstore
