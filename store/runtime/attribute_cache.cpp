#include "store/runtime/attribute_cache.hpp"

#include <algorithm>

namespace tstore {
namespace {

constexpr std::size_t max_entries = 4;

}  // namespace

std::optional<AttributeCache::Entry> AttributeCache::find(Id owner) {
  const std::lock_guard guard(mutex_);
  const auto found = std::ranges::find(newest_first_, owner, &Entry::owner);
  return found == newest_first_.end() ? std::nullopt : std::optional(*found);
}

void AttributeCache::put(const Entry& entry) {
  const std::lock_guard guard(mutex_);
  std::erase_if(newest_first_, [&](const Entry& other) { return other.owner == entry.owner; });
  newest_first_.push_front(entry);
  if (newest_first_.size() > max_entries) newest_first_.pop_back();
}

}  // namespace tstore
