// The attributes that were read last, decoded.
#pragma once

#include <deque>
#include <mutex>

#include "store/engine/index_access.hpp"

namespace tstore {

struct StoredAttributes {
  Attributes values;
  /// Of all keys and values.
  std::size_t bytes = 0;
};

/// All attributes of an owner are one record, so without this, reading them key by key would take quadratic time.
/// Thread-safe.
class AttributeCache {
 public:
  /// Throws Expired.
  [[nodiscard]] std::shared_ptr<const StoredAttributes> get(Engine& engine, Id owner, Generation generation);

 private:
  struct Entry {
    Id owner;
    /// The generations from `birth` to `seen_at` all see it.
    Generation birth;
    Generation seen_at;
    std::shared_ptr<const StoredAttributes> attributes;
  };

  std::mutex mutex_;
  std::deque<Entry> newest_first_;
};

[[nodiscard]] Attributes find_attributes(const index::Transaction& transaction, Id owner, Generation generation);
[[nodiscard]] std::optional<std::string> value_in(const Attributes& attributes, std::string_view key);
[[nodiscard]] std::size_t size_of(const Attributes& attributes);
void apply_changes(Attributes& attributes, const AttributeChanges& changes);

}  // namespace tstore
