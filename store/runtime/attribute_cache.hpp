// The records that stand for the attributes of the last few owners.
#pragma once

#include <deque>
#include <mutex>

#include <tstore/options.hpp>

#include "index/records.hpp"
#include "store/schema/id.hpp"

namespace tstore {

/// Format 1 has all attributes of an owner in one record, so without this, reading them key by key would take quadratic
/// time. Thread-safe.
class AttributeCache {
 public:
  struct Entry {
    Id owner;
    /// The generations from `birth` to `seen_at` all see it.
    Generation birth;
    Generation seen_at;
    std::shared_ptr<const index::Attrs> attributes;
  };

  [[nodiscard]] std::optional<Entry> find(Id owner);
  void put(const Entry& entry);

 private:
  std::mutex mutex_;
  std::deque<Entry> newest_first_;
};

}  // namespace tstore
