// Reading and updating the index, with the locks and bookkeeping that each needs.
#pragma once

#include <map>

#include "index/versions.hpp"
#include "store/engine/commit_lock.hpp"

namespace tstore {

/// One read of the index. It holds up no writer, and moves on to newer commits as they overtake it.
class IndexRead {
 public:
  explicit IndexRead(Engine& engine);
  /// Throws Expired, now or in any later lookup, if the reclaimer may have freed anything that `generation` sees.
  IndexRead(Engine& engine, Generation generation);

  /// Whether `header` belongs to the commit that the transaction is reading.
  [[nodiscard]] bool is_at_header() const { return transaction.commit_id() == first_commit_id_; }

 private:
  /// On a network only, where taking a lock is also what refreshes this machine's copy of the pages.
  std::optional<CommitLock> no_writers_;
  index::Transaction transaction_;
  const std::uint64_t first_commit_id_ = transaction_.commit_id();

 public:
  const index::Transaction& transaction = transaction_;
  const index::Header header;
};

/// One write to the index, under the commit lock. Nothing of it happens unless it is committed.
class Update {
 public:
  /// Borrows `patience`. `added_bytes` bounds what it adds to the index, beyond new versions of what is there.
  Update(Engine& engine, const Patience& patience, std::uint64_t added_bytes = 0);

  /// Lets the caller cancel an update that has become long, by throwing.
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

  Engine& engine;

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

/// An ID that was never used. May commit an Update, so never call it inside one.
[[nodiscard]] Id new_id(Engine& engine, const Patience& patience);

[[nodiscard]] bool is_tagged(const index::Transaction& transaction, Generation generation);
/// Whether everything that the generation sees is still there.
[[nodiscard]] bool is_whole(const index::Transaction& transaction, const index::Header& header, Generation generation);
[[nodiscard]] std::optional<index::Segment> find_segment(const index::Transaction& transaction, Id id);
/// Whether the index has a use for the file. A mapped one is needed while its tensor lives or a constant version does.
[[nodiscard]] bool is_needed(const index::Transaction& transaction, DataFile kind, Id id);

}  // namespace tstore
