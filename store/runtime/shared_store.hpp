// What all handles to one store share within a process.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <set>

#include "index/database.hpp"
#include "store/disk/file_maps.hpp"
#include "store/disk/lock_table.hpp"
#include "store/disk/writer_marks.hpp"
#include "store/runtime/background.hpp"

namespace tstore {

struct WaitingCommit;

/// There is one per store and process, because opening an LMDB environment twice breaks its locks. Thread-safe.
class SharedStore final : index::Coordinator {
 public:
  [[nodiscard]] static std::shared_ptr<SharedStore> open(const Folder& folder, const FormatFile& format);

  /// Forgets what it knows of the files, in case something outside tstore has cut them. Throws Corrupt.
  void look_again();

  const Folder folder;
  const FormatFile format;
  /// Whether other machines may share the folder. Only its server can then write to it.
  const bool on_network;
  /// False without write permission, or on a network. Each handle enforces its own mode.
  const bool writable;
  const std::shared_ptr<LockTable> locks;
  index::Database database;
  FileMaps maps{folder};
  WriterMarks marks{folder, *locks};
  /// Header::removals when `maps` was last pruned.
  std::atomic<std::uint64_t> removals_seen{0};

  /// For CommitLock.
  struct CommitTurn {
    std::recursive_timed_mutex mutex;
    std::size_t depth = 0;
    Lock lock;
    /// A thread_number(), or 0.
    std::atomic<std::uint64_t> holder{0};
  } commit_turn;

  /// The commits that wait for another thread to publish them. The mutex is a short one.
  struct CommitQueue {
    std::mutex mutex;
    std::condition_variable changed;
    std::vector<WaitingCommit*> waiting;
    bool has_leader = false;
  } commit_queue;

  /// The generation of the last commit that a reader has seen, for newest_generation(). Only writing needs the mutex.
  struct LastSeen {
    std::mutex mutex;
    std::atomic<std::uint64_t> commit_id{0};
    std::atomic<Generation> generation{0};
  } last_seen;

  /// What this process's writers pass on to each other. Never wait for anything while holding it.
  struct WriterState {
    /// Reserved in the index, and not yet used.
    Id next_id = 0;
    Id end_id = 0;
    /// Segments that were left whole, with their sizes, the latest last.
    std::vector<std::pair<Id, std::uint64_t>> open_segments;
    /// Segments too damaged to clean, and deleted tensors too damaged to reclaim.
    std::set<Id> stuck;
    std::chrono::steady_clock::time_point next_sweep;
    /// After a checkpoint that failed.
    std::chrono::steady_clock::time_point next_checkpoint;
    /// Until when the last count of a large table's entries stands.
    std::map<index::Table, std::chrono::steady_clock::time_point> next_count;
    /// The thread_number() that began each open transaction.
    std::multiset<std::uint64_t> transactions;
  };
  template <class Use>
  auto with_writer_state(const Use& use) {
    const std::lock_guard guard(writer_state_mutex_);
    return use(writer_state_);
  }

 private:
  SharedStore(const Folder& folder, const FormatFile& format);
  void take_turn_to_open(FunctionRef<void()> open) const override;
  void announce_commit(std::uint64_t id, FunctionRef<void()> commit) const override;
  [[nodiscard]] bool is_committing(std::uint64_t id) const override;
  [[nodiscard]] index::Database open_database() const;
  void check_still_at(const Folder& opened);

  std::mutex writer_state_mutex_;
  WriterState writer_state_;

 public:
  /// Last, so that its jobs end before anything that they use.
  Background background;
};

}  // namespace tstore
