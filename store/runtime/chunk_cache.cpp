#include "store/runtime/chunk_cache.hpp"

#include <algorithm>

#include "mmap/base/checksum.hpp"

namespace tstore {
namespace {

// Counted so that tiny chunks cannot exceed the bound through their bookkeeping.
constexpr std::size_t entry_overhead = 192;
constexpr std::size_t usual_chunk_bytes = 64 << 10;

}  // namespace

ChunkCache::ChunkCache(std::size_t capacity)
    : capacity_(capacity), missed_(std::clamp<std::size_t>(capacity / usual_chunk_bytes, 64, 1 << 18)) {}

bool ChunkCache::admits(const index::Address& address) {
  const std::array place{address.segment, address.offset};
  const std::uint64_t hash = checksum(std::as_bytes(std::span(place)));
  const auto mark = static_cast<std::uint32_t>(hash >> 32);
  return missed_[hash % missed_.size()].exchange(mark, std::memory_order_relaxed) == mark;
}

ChunkCache::Elements ChunkCache::find(const index::Address& address) {
  const std::lock_guard guard(mutex_);
  const auto found = by_address_.find({address.segment, address.offset});
  if (found == by_address_.end()) return nullptr;
  newest_first_.splice(newest_first_.begin(), newest_first_, found->second);
  return found->second->elements;
}

void ChunkCache::insert(const index::Address& address, Elements elements, std::size_t size) {
  const Key key{address.segment, address.offset};
  const std::lock_guard guard(mutex_);
  if (by_address_.contains(key)) return;
  newest_first_.push_front({key, std::move(elements), size + entry_overhead});
  by_address_.emplace(key, newest_first_.begin());
  for (used_ += newest_first_.front().cost; used_ > capacity_; newest_first_.pop_back()) {
    used_ -= newest_first_.back().cost;
    by_address_.erase(newest_first_.back().key);
  }
}

}  // namespace tstore
