// Decoded chunks kept for later reads.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "index/records.hpp"

namespace tstore {

/// Drops the least recently used. No address is ever written twice, so an entry is never stale. Thread-safe.
class ChunkCache {
 public:
  using Elements = std::shared_ptr<const std::byte[]>;

  explicit ChunkCache(std::size_t capacity);

  [[nodiscard]] std::size_t capacity() const { return capacity_; }
  /// Null if it is not there.
  [[nodiscard]] Elements find(const index::Address& address);
  /// Whether a chunk that find() missed was also missed lately. Most chunks of a random read are never wanted again,
  /// and decoding them whole, into memory that the CPU has not cached, would cost several times what the read needs.
  [[nodiscard]] bool admits(const index::Address& address);
  void insert(const index::Address& address, Elements elements, std::size_t size);

 private:
  using Key = std::pair<std::uint64_t, std::uint64_t>;
  struct Entry {
    Key key;
    Elements elements;
    std::size_t cost;
  };

  const std::size_t capacity_;
  /// Hashes of the addresses last missed, about as many as the chunks that fit.
  std::vector<std::atomic<std::uint32_t>> missed_;
  std::mutex mutex_;
  std::list<Entry> newest_first_;
  std::map<Key, std::list<Entry>::iterator> by_address_;
  std::size_t used_ = 0;
};

}  // namespace tstore
