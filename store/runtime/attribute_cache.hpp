// The attributes that were read last, decoded.
#pragma once

#include <deque>
#include <mutex>

#include <tstore/options.hpp>

#include "store/schema/id.hpp"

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
  struct Entry {
    Id owner;
    /// The generations from `birth` to `seen_at` all see it.
    Generation birth;
    Generation seen_at;
    std::shared_ptr<const StoredAttributes> attributes;
  };

  [[nodiscard]] std::optional<Entry> find(Id owner);
  void put(const Entry& entry);

 private:
  std::mutex mutex_;
  std::deque<Entry> newest_first_;
};

}  // namespace tstore
