// Appending chunk records to segments, on behalf of one commit.
#pragma once

#include <deque>
#include <future>

#include "mmap/paging.hpp"
#include "store/generations/index_write.hpp"

namespace tstore {

/// Small segments keep cleaning cheap and dead space low, and large ones keep their number down.
[[nodiscard]] std::uint64_t full_segment_size(std::uint64_t store_bytes);

/// It locks each segment that it writes until it is destroyed, and then gives back the space of what was not published.
/// After a sync it goes on from the next page, so that a torn write cannot damage a durable record.
class SegmentWriter {
 public:
  enum class Start { anywhere, in_new_segment };
  /// Borrows `patience`.
  SegmentWriter(SharedStore& store, const Patience& patience, Start start = Start::anywhere)
      : store_(store), patience_(patience), start_(start) {}
  ~SegmentWriter();
  SegmentWriter(const SegmentWriter&) = delete;
  SegmentWriter& operator=(const SegmentWriter&) = delete;

  /// Call before each batch of appends, and outside any IndexWrite. A segment may exceed its size by one batch.
  /// With more than one thread, a full segment is synced while the next are written.
  void prepare(unsigned threads);
  /// Returns the address of the first byte. Threads may append at once.
  index::Address append(Bytes records);
  /// Gives back most of the space of a record that it appended and that nothing will point to.
  void discard(const index::Address& address);
  /// Makes all that was appended durable, if the store syncs.
  void sync();

  /// Records the segments' sizes in `write`. Its outcome may be unknown, so from here on nothing is given back.
  void publish(IndexWrite& write);
  [[nodiscard]] std::uint64_t bytes_written() const { return written_; }

 private:
  struct Lease {
    Id id;
    Lock lock;
    /// Closed once it is full and synced.
    std::optional<File> file;
    bool created;
    std::uint64_t start;
    std::uint64_t end;
    bool unsynced = false;
    /// After `file`, so that it ends before that closes.
    std::future<void> early_sync;
  };
  [[nodiscard]] std::optional<Lease> adopt(std::uint64_t full_size);
  [[nodiscard]] std::optional<Lease> try_adopt(Id id, std::optional<std::uint64_t> size_when_left,
                                               std::uint64_t full_size);
  [[nodiscard]] Lease create();
  void start_sync(Lease& full) const;
  void sync(Lease& lease);
  void discard_uncommitted(Lease& lease);

  SharedStore& store_;
  const Patience& patience_;
  const Start start_;
  std::deque<Lease> leases_;
  std::mutex append_mutex_;
  std::uint64_t next_offset_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t store_bytes_ = 0;
  bool folder_unsynced_ = false;
  bool failed_ = false;
  bool published_ = false;
};

}  // namespace tstore
