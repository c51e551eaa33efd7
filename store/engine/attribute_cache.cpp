#include "store/engine/attribute_cache.hpp"

#include <algorithm>

namespace tstore {
namespace {

constexpr std::size_t max_entries = 4;

}  // namespace

std::shared_ptr<const StoredAttributes> AttributeCache::get(Engine& engine, Id owner, Generation generation) {
  std::optional<Entry> known;
  {
    const std::lock_guard guard(mutex_);
    if (const auto found = std::ranges::find(newest_first_, owner, &Entry::owner); found != newest_first_.end())
      known = *found;
  }
  if (known && known->birth <= generation && generation <= known->seen_at) return known->attributes;

  const IndexRead read(engine, generation);
  const auto version = find_version(read.transaction, index::Table::attrs, index::number_key(owner), generation);
  if (!version) return std::make_shared<const StoredAttributes>();
  if (!known || known->birth != version->birth) {
    StoredAttributes decoded{index::decode<index::Attrs>(version->record).values};
    decoded.bytes = size_of(decoded.values);
    known = Entry{owner, version->birth, generation, std::make_shared<const StoredAttributes>(std::move(decoded))};
  }
  known->seen_at = generation;

  const std::lock_guard guard(mutex_);
  std::erase_if(newest_first_, [&](const Entry& entry) { return entry.owner == owner; });
  newest_first_.push_front(*known);
  if (newest_first_.size() > max_entries) newest_first_.pop_back();
  return known->attributes;
}

Attributes find_attributes(const index::Transaction& transaction, Id owner, Generation generation) {
  auto found = index::find_record<index::Attrs>(transaction, index::Table::attrs, index::number_key(owner), generation);
  return found ? std::move(found->values) : Attributes{};
}

std::optional<std::string> value_in(const Attributes& attributes, std::string_view key) {
  const auto found = attributes.find(std::string(key));
  return found == attributes.end() ? std::nullopt : std::optional(found->second);
}

std::size_t size_of(const Attributes& attributes) {
  std::size_t bytes = 0;
  for (const auto& [key, value] : attributes) bytes += key.size() + value.size();
  return bytes;
}

void apply_changes(Attributes& attributes, const AttributeChanges& changes) {
  for (const auto& [key, value] : changes) {
    if (value) {
      attributes[key] = *value;
    } else {
      attributes.erase(key);
    }
  }
}

}  // namespace tstore
