#include "buffers/memory/allocator.hpp"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <boost/intrusive/set.hpp>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "buffers/memory/poison.hpp"
#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

namespace intrusive = boost::intrusive;

constexpr std::size_t granule = BestFitAllocator::granule;
constexpr int bin_count = 21;
constexpr std::size_t first_region_bytes = std::size_t{2} << 20;
constexpr std::size_t default_most_waste = std::size_t{128} << 20;
// Beyond any machine, and low enough that rounding and doubling cannot overflow.
constexpr std::size_t most_bytes = std::size_t{1} << 61;

std::size_t round_down(std::size_t size) { return size - size % granule; }
std::size_t round_up(std::size_t size) { return round_down(size + granule - 1); }
int bin_of(std::size_t size) { return std::min(static_cast<int>(std::bit_width(size / granule)), bin_count) - 1; }

struct Chunk : BestFitAllocator::Block, intrusive::set_base_hook<intrusive::link_mode<intrusive::normal_link>> {
  [[nodiscard]] bool in_use() const { return requested_size != 0; }
  [[nodiscard]] bool fills_region() const { return previous == nullptr && next == nullptr; }

  /// The neighbours in its region.
  Chunk* previous = nullptr;
  Chunk* next = nullptr;
  /// About how much of a free chunk has been in use since the source last had it.
  std::size_t idle_bytes = 0;
};

struct SizeThenAddress {
  using type = std::pair<std::size_t, std::uintptr_t>;
  type operator()(const Chunk& chunk) const { return {chunk.size, reinterpret_cast<std::uintptr_t>(chunk.data)}; }
};

/// Recycles the records of chunks, so that a steady state never calls malloc.
class ChunkRecords {
 public:
  /// Makes sure that the next take() succeeds.
  void reserve() {
    if (spare_ == nullptr) recycle(all_.emplace_back());
  }
  Chunk& take() noexcept { return *std::exchange(spare_, spare_->next) = Chunk(); }
  void recycle(Chunk& chunk) noexcept { chunk.next = std::exchange(spare_, &chunk); }

 private:
  std::deque<Chunk> all_;
  Chunk* spare_ = nullptr;
};

void add_to_dump(const Chunk& chunk, MemoryDump& dump) {
  const auto size = static_cast<std::int64_t>(chunk.size);
  BinSummary& bin = dump.bins[bin_of(chunk.size)];
  bin.total_bytes_in_bin += size;
  ++bin.total_chunks_in_bin;
  if (chunk.in_use()) {
    bin.total_bytes_in_use += size;
    ++bin.total_chunks_in_use;
  }
  dump.chunks.push_back({.address = reinterpret_cast<std::uintptr_t>(chunk.data),
                         .size = size,
                         .requested_size = static_cast<std::int64_t>(chunk.requested_size),
                         .bin = chunk.in_use() ? -1 : bin.bin,
                         .in_use = chunk.in_use()});
}

}  // namespace

/// The allocator's state. Callers hold `mutex`.
class BestFitAllocator::Pool {
 public:
  Pool(RegionSource source, AllocatorOptions options) : source_(std::move(source)), options_(std::move(options)) {
    options_.limit = std::min(options_.limit, most_bytes);
    if (options_.fragmentation_fraction > 0) {
      const double waste = std::min(options_.fragmentation_fraction, 1.0) * static_cast<double>(options_.limit);
      most_waste_ = static_cast<std::size_t>(waste);
    }
    restart_growth();
  }
  ~Pool() {
    for (const auto& [start, region] : regions_) unpoison(start, region.size);
  }

  void reserve(std::size_t size) {
    size = std::min(round_up(std::min(size, most_bytes)), available());
    if (size > 0) add_largest_region(size, size);
    restart_growth();
  }

  Chunk& allocate(std::size_t requested) {
    if (requested > options_.limit) refuse_at_limit(requested);
    const std::size_t size = round_up(requested);
    Chunk* best = best_fit(size);
    Chunk& chunk = best != nullptr ? *best : make_room(requested);
    records_.reserve();

    free_.erase(free_.iterator_to(chunk));
    const std::size_t rest = chunk.size - size;
    if (rest > 0 && (rest >= size || rest >= most_waste_)) free_.insert(split(chunk, size));
    chunk.requested_size = requested;
    idle_bytes_ -= chunk.idle_bytes;
    count_allocation(static_cast<std::int64_t>(chunk.size));
    unpoison(chunk.data, requested);
    return chunk;
  }

  void free(Chunk& chunk) noexcept {
    poison(chunk.data, chunk.size);
    stats_.bytes_in_use -= static_cast<std::int64_t>(chunk.size);
    chunk.recycled_size = std::clamp(chunk.recycled_size, chunk.requested_size, chunk.size);
    chunk.requested_size = 0;
    chunk.idle_bytes = chunk.size;
    idle_bytes_ += chunk.size;
    free_.insert(coalesce(chunk));
    if (idle_bytes_ > options_.idle_limit) shed_idle_memory();
  }

  std::size_t release_free_regions() noexcept {
    const std::size_t before = pool_bytes_;
    for (auto next = regions_.begin(); next != regions_.end();) {
      const Region& region = (next++)->second;
      if (region.is_free()) release_region(*region.first);
    }
    return before - pool_bytes_;
  }

  /// Without this, each round of releasing and growing would double the regions again.
  void restart_growth() noexcept {
    const std::size_t size = std::max(first_region_bytes, std::bit_floor(pool_bytes_));
    next_region_bytes_ = round_up(options_.allow_growth ? std::min(options_.limit, size) : options_.limit);
  }

  [[nodiscard]] std::size_t pool_bytes() const { return pool_bytes_; }

  [[nodiscard]] AllocatorStats stats() const {
    AllocatorStats stats = stats_;
    if (const std::size_t free_bytes = pool_bytes_ - stats.bytes_in_use; free_bytes > 0) {
      const auto scattered = static_cast<double>(free_bytes - free_.rbegin()->size);
      stats.fragmentation_metric = static_cast<float>(scattered / static_cast<double>(free_bytes));
    }
    return stats;
  }

  void clear_stats() { stats_ = {.bytes_in_use = stats_.bytes_in_use, .peak_bytes_in_use = stats_.bytes_in_use}; }

  [[nodiscard]] MemoryDump dump() const {
    MemoryDump dump{.allocator_name = options_.name, .stats = stats()};
    for (int bin = 0; bin < bin_count; ++bin) dump.bins.push_back({.bin = bin});
    for (const auto& [start, region] : regions_) {
      for (const Chunk* chunk = region.first; chunk != nullptr; chunk = chunk->next) add_to_dump(*chunk, dump);
    }
    return dump;
  }

  std::mutex mutex;

 private:
  struct Region {
    [[nodiscard]] bool is_free() const { return first->fills_region() && !first->in_use(); }

    /// The two sides of a hole share it.
    std::shared_ptr<MemoryRegion> memory;
    std::size_t size;
    /// Splits and merges keep the lower chunk's record, so this never changes.
    Chunk* first;
  };

  [[nodiscard]] std::size_t available() const { return round_down(options_.limit - pool_bytes_); }
  [[nodiscard]] Region& region_of(const Chunk& chunk) { return std::prev(regions_.upper_bound(chunk.data))->second; }

  [[nodiscard]] Chunk* best_fit(std::size_t size) {
    const auto best = free_.lower_bound({size, 0});
    return best != free_.end() ? &*best : nullptr;
  }

  /// Leaves `chunk` with `size` bytes, and returns the rest. Neither is in free_.
  Chunk& split(Chunk& chunk, std::size_t size) noexcept {
    Chunk& rest = records_.take();
    rest.data = chunk.data + size;
    rest.size = chunk.size - size;
    rest.idle_bytes = chunk.idle_bytes - std::min(chunk.idle_bytes, size);
    rest.recycled_size = chunk.recycled_size - std::min(chunk.recycled_size, size);
    rest.previous = &chunk;
    rest.next = std::exchange(chunk.next, &rest);
    if (rest.next != nullptr) rest.next->previous = &rest;
    chunk.size = size;
    chunk.idle_bytes -= rest.idle_bytes;
    // The owner of a block in use may be reading this.
    if (!chunk.in_use()) chunk.recycled_size -= rest.recycled_size;
    return rest;
  }

  Chunk& coalesce(Chunk& chunk) noexcept {
    if (chunk.next != nullptr && !chunk.next->in_use()) {
      free_.erase(free_.iterator_to(*chunk.next));
      absorb_next(chunk);
    }
    Chunk* previous = chunk.previous;
    if (previous == nullptr || previous->in_use()) return chunk;
    free_.erase(free_.iterator_to(*previous));
    absorb_next(*previous);
    return *previous;
  }

  void absorb_next(Chunk& chunk) noexcept {
    Chunk& absorbed = *chunk.next;
    if (absorbed.recycled_size > 0) chunk.recycled_size = chunk.size + absorbed.recycled_size;
    chunk.size += absorbed.size;
    chunk.idle_bytes += absorbed.idle_bytes;
    chunk.next = absorbed.next;
    if (chunk.next != nullptr) chunk.next->previous = &chunk;
    records_.recycle(absorbed);
  }

  void count_allocation(std::int64_t size) {
    ++stats_.num_allocs;
    stats_.bytes_in_use += size;
    stats_.peak_bytes_in_use = std::max(stats_.peak_bytes_in_use, stats_.bytes_in_use);
    stats_.largest_alloc_size = std::max(stats_.largest_alloc_size, size);
  }

  /// Returns a free chunk that fits, where there was none.
  Chunk& make_room(std::size_t requested) {
    try {
      return grow_or_collect(requested);
    } catch (const NoSpace&) {
      if (!options_.thrifty) throw;
    }
    take_back_surplus();
    const std::size_t size = round_up(requested);
    if (Chunk* best = best_fit(size)) return *best;
    if (size <= options_.limit - stats_.bytes_in_use) release_free_pages();
    return grow(requested);
  }

  Chunk& grow_or_collect(std::size_t requested) {
    try {
      return grow(requested);
    } catch (const NoSpace&) {
      if (!options_.garbage_collection || !releasing_makes_room(round_up(requested))) throw;
    }
    release_free_regions();
    return grow(requested);
  }

  /// Frees what blocks were given beyond their requests.
  void take_back_surplus() {
    for (const auto& [start, region] : regions_) {
      for (Chunk* chunk = region.first; chunk != nullptr; chunk = chunk->next) {
        const std::size_t needed = round_up(chunk->requested_size);
        if (!chunk->in_use() || chunk->size == needed) continue;
        records_.reserve();
        Chunk& surplus = split(*chunk, needed);
        stats_.bytes_in_use -= static_cast<std::int64_t>(surplus.size);
        idle_bytes_ += surplus.idle_bytes;
        free_.insert(coalesce(surplus));
      }
    }
  }

  /// Cuts the whole pages of each free chunk out of its region, so that a small block holds only its own pages.
  void release_free_pages() {
    const auto page = static_cast<std::size_t>(getpagesize());
    std::vector<Chunk*> chunks;
    for (Chunk& chunk : free_) chunks.push_back(&chunk);
    for (Chunk* chunk : chunks) {
      void* start = chunk->data;
      std::size_t size = chunk->size;
      if (std::align(page, page, start, size) == nullptr) continue;
      const std::size_t whole = size - size % page;
      Chunk& pages = start == chunk->data ? *chunk : split_free(*chunk, chunk->size - size);
      if (pages.size > whole) split_free(pages, whole);
      if (pages.next != nullptr) start_region_at(*pages.next);
      if (pages.previous != nullptr) start_region_at(pages);
    }
    release_free_regions();
  }

  Chunk& split_free(Chunk& chunk, std::size_t size) {
    records_.reserve();
    free_.erase(free_.iterator_to(chunk));
    Chunk& rest = split(chunk, size);
    free_.insert(chunk);
    free_.insert(rest);
    return rest;
  }

  /// Makes two regions of one.
  void start_region_at(Chunk& chunk) {
    Region& lower = region_of(chunk);
    const auto lower_size = static_cast<std::size_t>(chunk.data - lower.first->data);
    regions_.emplace(chunk.data, Region{lower.memory, lower.size - lower_size, &chunk});
    lower.size = lower_size;
    std::exchange(chunk.previous, nullptr)->next = nullptr;
  }

  [[nodiscard]] bool releasing_makes_room(std::size_t size) const {
    std::size_t releasable = 0;
    for (const auto& [start, region] : regions_) releasable += region.is_free() ? region.size : 0;
    return releasable > 0 && size <= options_.limit - pool_bytes_ + releasable;
  }

  Chunk& grow(std::size_t requested) {
    const std::size_t needed = round_up(requested);
    if (needed > available()) refuse_at_limit(requested);

    // Kept only on success, or one absurd request would make every later region absurd.
    std::size_t wanted = next_region_bytes_;
    while (wanted < needed) wanted *= 2;
    Chunk& chunk = add_largest_region(needed, std::min(wanted, available()));
    next_region_bytes_ = std::min(wanted == next_region_bytes_ ? 2 * wanted : wanted, most_bytes);
    return chunk;
  }

  Chunk& add_largest_region(std::size_t least, std::size_t size) {
    while (true) {
      try {
        return add_region(size);
      } catch (NoSpace& error) {
        size = next_smaller(size, least);
        if (size >= least) continue;
        error.add_context(fmt::format("cannot grow '{}' by {} bytes", options_.name, least));
        throw;
      }
    }
  }

  [[nodiscard]] std::size_t next_smaller(std::size_t size, std::size_t least) const {
    if (options_.thrifty && size > least) return std::max(round_down(size / 2), least);
    // Rounding up would keep a small size where it is.
    return std::min(round_up(size - size / 10), size - granule);
  }

  Chunk& add_region(std::size_t size) {
    records_.reserve();
    std::unique_ptr<MemoryRegion> memory = source_(size);
    std::byte* const start = memory->data();
    Region& region = regions_[start];
    Chunk& chunk = records_.take();
    chunk.data = start;
    chunk.size = size;
    region = {std::move(memory), size, &chunk};
    free_.insert(chunk);
    pool_bytes_ += size;
    poison(start, size);
    return chunk;
  }

  void release_region(Chunk& whole) noexcept {
    unpoison(whole.data, whole.size);
    pool_bytes_ -= whole.size;
    idle_bytes_ -= whole.idle_bytes;
    free_.erase(free_.iterator_to(whole));
    const std::shared_ptr<MemoryRegion>& memory = region_of(whole).memory;
    if (memory.use_count() > 1) memory->release({whole.data, whole.size});
    regions_.erase(whole.data);
    records_.recycle(whole);
  }

  /// Starts with the largest chunks, which best fit would be the last to use. One live block can hold a huge region,
  /// so releasing whole regions is not enough.
  void shed_idle_memory() noexcept {
    for (auto kept = free_.end(); idle_bytes_ > options_.idle_limit / 2;) {
      Chunk& chunk = *std::prev(kept);
      if (chunk.fills_region()) {
        release_region(chunk);
        continue;
      }
      if (chunk.idle_bytes > 0) {
        region_of(chunk).memory->discard({chunk.data, chunk.size});
        idle_bytes_ -= std::exchange(chunk.idle_bytes, 0);
      }
      --kept;
    }
    restart_growth();
  }

  [[noreturn]] void refuse_at_limit(std::size_t requested) const {
    fail<NoSpace>(
        "cannot allocate {} bytes in '{}': its limit is {} bytes, {} are in use, and the largest free run is {}",
        requested, options_.name, options_.limit, stats_.bytes_in_use, free_.empty() ? 0 : free_.rbegin()->size);
  }

  void poison(const std::byte* start, std::size_t size) const {
    if (options_.poison) tstore::poison(start, size);
  }
  void unpoison(const std::byte* start, std::size_t size) const {
    if (options_.poison) tstore::unpoison(start, size);
  }

  RegionSource source_;
  AllocatorOptions options_;
  std::size_t most_waste_ = default_most_waste;
  std::size_t next_region_bytes_ = 0;
  std::size_t pool_bytes_ = 0;
  std::size_t idle_bytes_ = 0;
  AllocatorStats stats_;
  ChunkRecords records_;
  std::map<std::byte*, Region> regions_;
  /// The bins, end to end: each is ordered like this and holds a range of sizes, so one search serves for all.
  intrusive::multiset<Chunk, intrusive::key_of_value<SizeThenAddress>> free_;
};

BestFitAllocator::BestFitAllocator(RegionSource source, AllocatorOptions options)
    : pool_(std::make_unique<Pool>(std::move(source), std::move(options))) {}

BestFitAllocator::~BestFitAllocator() = default;

const BestFitAllocator::Block* BestFitAllocator::allocate(std::size_t size) {
  if (size == 0) return nullptr;
  const std::lock_guard guard(pool_->mutex);
  return &pool_->allocate(size);
}

void BestFitAllocator::reserve(std::size_t size) {
  const std::lock_guard guard(pool_->mutex);
  pool_->reserve(size);
}

void BestFitAllocator::free(const Block* block) noexcept {
  if (block == nullptr) return;
  const std::lock_guard guard(pool_->mutex);
  pool_->free(static_cast<Chunk&>(const_cast<Block&>(*block)));
}

std::size_t BestFitAllocator::release_free_regions() noexcept {
  const std::lock_guard guard(pool_->mutex);
  const std::size_t released = pool_->release_free_regions();
  if (released > 0) pool_->restart_growth();
  return released;
}

std::size_t BestFitAllocator::pool_bytes() const {
  const std::lock_guard guard(pool_->mutex);
  return pool_->pool_bytes();
}

AllocatorStats BestFitAllocator::stats() const {
  const std::lock_guard guard(pool_->mutex);
  return pool_->stats();
}

void BestFitAllocator::clear_stats() {
  const std::lock_guard guard(pool_->mutex);
  pool_->clear_stats();
}

MemoryDump BestFitAllocator::dump() const {
  const std::lock_guard guard(pool_->mutex);
  return pool_->dump();
}

}  // namespace tstore
