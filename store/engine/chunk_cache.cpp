#include "store/engine/chunk_cache.hpp"

namespace tstore {
namespace {

// Counted so that tiny chunks cannot exceed the bound through their bookkeeping.
constexpr std::size_t entry_overhead = 192;

}  // namespace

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
