// What all handles to one store share within a process.
#pragma once

#include <atomic>
#include <chrono>
#include <set>

#include "index/database.hpp"
#include "store/engine/file_maps.hpp"
#include "store/engine/lock_table.hpp"

namespace tstore {

/// There is one per store and process, because opening an LMDB environment twice breaks its locks. Thread-safe.
class Engine {
 public:
  [[nodiscard]] static std::shared_ptr<Engine> open(const Folder& folder, const Format& format);

  const Folder folder;
  const Format format;
  /// False without write permission, or on a network filesystem. Each handle enforces its own mode.
  const bool writable;
  const std::shared_ptr<LockTable> locks;
  index::Database database;
  FileMaps maps{folder};
  /// Header::removals when `maps` was last pruned.
  std::atomic<std::uint64_t> removals_seen{0};

  /// What this process's writers pass on to each other. Never wait for anything while holding it.
  struct Notes {
    /// Reserved in the index, and not yet used.
    Id next_id = 0;
    Id end_id = 0;
    /// Segments that were left whole, with their sizes, the latest last.
    std::vector<std::pair<Id, std::uint64_t>> open_segments;
    /// Segments too damaged to clean.
    std::set<Id> stuck_segments;
    std::chrono::steady_clock::time_point next_sweep;
  };
  template <class Use>
  auto with_notes(const Use& use) {
    const std::lock_guard guard(notes_mutex_);
    return use(notes_);
  }

 private:
  Engine(const Folder& folder, const Format& format);
  [[nodiscard]] index::Database open_database() const;
  void check_still_at(const Folder& opened);

  std::mutex notes_mutex_;
  Notes notes_;
};

}  // namespace tstore
