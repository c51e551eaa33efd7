// Reading and updating the index, with the locks and bookkeeping that each needs.
#pragma once

#include <map>

#include "index/versions.hpp"
#include "store/engine/engine.hpp"

namespace tstore {

/// One short read of the index.
class IndexRead {
 public:
  explicit IndexRead(Engine& engine);
  /// Throws Expired if the reclaimer may have freed anything that `generation` sees.
  IndexRead(Engine& engine, Generation generation);

 private:
  std::optional<CommitLock> no_writers_;

 public:
  const index::Transaction transaction;
  const index::Header header;
};

/// One write to the index, under the commit lock. Nothing of it happens unless it is committed.
///
/// A writer killed inside its commit can leave a commit that reads do not show until the next Update begins. So
/// whatever destroys or takes over state is decided inside one.
class Update {
 public:
  explicit Update(Engine& engine, const std::function<void()>& on_signal = {});

  /// Records a segment's size, adding the segment if it is new.
  void set_segment_end(Id segment, std::uint64_t end);
  void add_live(const index::Address& address) { segment(address.segment).live += address.size; }
  void drop_live(const index::Address& address);
  /// Hands over a segment's lock, so that the segment can be removed if nothing in it lives.
  void give_segment(Id id, Lock lock);
  /// The file is removed only once the commit is durable.
  void remove_after_commit(DataFile kind, Id id) { removals_.emplace_back(kind, id); }

  /// Also removes the segments that it left empty, unless a writer has them. An exception leaves the outcome unknown.
  void commit();

  Engine& engine;

 private:
  std::optional<CommitLock> commit_lock_;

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
  void remove_files() noexcept;

  std::map<Id, TouchedSegment> segments_;
  std::vector<std::pair<DataFile, Id>> removals_;
};

/// Makes a commit that a killed writer left half-announced visible to reads.
inline void settle(Engine& engine) { const Update unused(engine); }

/// An ID that was never used. May commit an Update, so never call it inside one.
[[nodiscard]] Id new_id(Engine& engine);

[[nodiscard]] bool is_tagged(const index::Transaction& transaction, Generation generation);
/// Whether everything that the generation sees is still there.
[[nodiscard]] bool is_whole(const index::Transaction& transaction, const index::Header& header, Generation generation);
[[nodiscard]] std::optional<index::Segment> find_segment(const index::Transaction& transaction, Id id);
/// Whether the index has a use for the file. A mapped one is needed while its tensor lives or a constant version does.
[[nodiscard]] bool is_needed(const index::Transaction& transaction, DataFile kind, Id id);

}  // namespace tstore
