// Chunks and shards of which a later window will want more, so that each is decoded once.
#pragma once

#include <list>
#include <map>
#include <mutex>

#include "tools/formats/zarr/blob.hpp"

namespace tstore::formats::zarr {

/// A chunk's elements, or a shard's index and the bytes that it points into.
struct Piece {
  Blob table;
  Stored body;
};

/// The oldest pieces move from memory to temporary files, and are then dropped. Threads may share it.
class KeptPieces {
 public:
  /// A level of sharding, and the position of a piece's first element.
  using Key = std::pair<std::size_t, std::vector<std::int64_t>>;

  /// The key is not among those kept.
  void keep(Key key, Piece piece);
  [[nodiscard]] std::optional<Piece> recall(const Key& key, bool forget);

 private:
  struct Entry {
    Key key;
    Piece piece;
  };
  struct Tier {
    /// Oldest first.
    std::list<Entry> entries;
    std::uint64_t cost = 0;
  };

  void add(Entry entry);
  Entry remove(std::list<Entry>::iterator entry);
  Tier& tier_of(const Piece& piece);

  std::mutex mutex_;
  Tier in_memory_;
  /// Shards in memory too, each of which holds its file open.
  Tier open_;
  Tier mapped_;
  std::map<Key, std::list<Entry>::iterator> entries_;
};

}  // namespace tstore::formats::zarr
