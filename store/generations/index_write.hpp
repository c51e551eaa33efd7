// Writing to the index, with the lock and the bookkeeping that it needs.
#pragma once

#include <map>

#include "store/generations/index_read.hpp"

namespace tstore {

/// One write to the index, under the commit lock. Nothing of it happens unless it is committed. The first to a store of
/// format 1 migrates it, by making the new tables, starting the journal and writing the header anew.
class IndexWrite {
 public:
  /// Borrows `patience`. `added_bytes` bounds what it adds to the index, beyond new versions of what is there.
  IndexWrite(SharedStore& store, const Patience& patience, std::uint64_t added_bytes = 0);

  /// Lets the caller cancel a write that has become long, by throwing.
  void check_interrupt() const;
  /// Records a segment's size, adding the segment if it is new.
  void set_segment_end(Id segment, std::uint64_t end);
  void add_live(const index::Address& address) { segment(address.segment).live += address.size; }
  void drop_live(const index::Address& address);
  /// Hands over a segment's lock, so that the segment can be removed if nothing in it lives.
  void give_segment(Id id, Lock lock);
  /// The file is removed only once the commit is durable, and only if the index adds up.
  void remove_after_commit(DataFile kind, Id id) { removals_.emplace_back(kind, id); }

  /// Also removes the segments that it left empty, unless a writer has them. An exception leaves the outcome unknown.
  void commit();

  SharedStore& store;

 private:
  const Patience& patience_;
  std::optional<CommitLock> commit_lock_;
  const std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();

 public:
  index::Transaction transaction;
  index::Header header;

 private:
  struct TouchedSegment {
    index::Segment before;
    index::Segment after;
    Lock lock;
  };
  index::Segment& segment(Id id);
  void write_segments();
  void audit_removals();
  void remove_files() noexcept;

  std::map<Id, TouchedSegment> segments_;
  std::vector<std::pair<DataFile, Id>> removals_;
};

/// An ID that was never used. May commit an IndexWrite, so never call it inside one.
[[nodiscard]] Id new_id(SharedStore& store, const Patience& patience);

}  // namespace tstore
