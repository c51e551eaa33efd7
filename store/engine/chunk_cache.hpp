// Decoded chunks kept for later reads.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "index/records.hpp"

namespace tstore {

/// Drops the least recently used. No address is ever written twice, so an entry is never stale. Thread-safe.
class ChunkCache {
 public:
  using Elements = std::shared_ptr<const std::byte[]>;

  explicit ChunkCache(std::size_t capacity) : capacity_(capacity) {}

  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  /// Null if it is not there.
  [[nodiscard]] Elements find(const index::Address& address);
  void insert(const index::Address& address, Elements elements, std::size_t size);

 private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;
  struct Entry {
    Key key;
    Elements elements;
    std::size_t cost;
  };

  const std::size_t capacity_;
  std::mutex mutex_;
  std::list<Entry> newest_first_;
  std::map<Key, std::list<Entry>::iterator> by_address_;
  std::size_t used_ = 0;
};

}  // namespace tstore
