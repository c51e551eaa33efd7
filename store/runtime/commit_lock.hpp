// The lock under which writers take turns at the index.
#pragma once

#include "store/disk/patience.hpp"
#include "store/runtime/shared_store.hpp"

namespace tstore {

/// Exclusive in a process that can write, and otherwise shared. The thread that holds it may take it again.
class CommitLock {
 public:
  /// Throws Busy if its holder commits nothing for the whole timeout.
  CommitLock(SharedStore& store, const Patience& patience);
  ~CommitLock();
  CommitLock(const CommitLock&) = delete;
  CommitLock& operator=(const CommitLock&) = delete;

  [[nodiscard]] static bool is_held_here(const SharedStore& store);

 private:
  SharedStore::CommitTurn& turn_;
  std::unique_lock<std::recursive_timed_mutex> among_threads_;
};

}  // namespace tstore
