#include "store/runtime/commit_lock.hpp"

#include "mmap/base/parallel.hpp"

namespace tstore {
namespace {

constexpr std::chrono::milliseconds mutex_wait{20};

}  // namespace

CommitLock::CommitLock(SharedStore& store, const Patience& patience)
    : turn_(store.commit_turn), among_threads_(turn_.mutex, std::defer_lock) {
  const auto attempt = [&] {
    if (!among_threads_ && !among_threads_.try_lock_until(std::chrono::system_clock::now() + mutex_wait)) return false;
    if (turn_.depth == 0)
      turn_.lock = store.locks->try_lock(lock_byte::commit, store.writable ? LockKind::exclusive : LockKind::shared);
    return static_cast<bool>(turn_.lock);
  };
  if (!patience.wait_until(attempt, [&] { return store.database.last_commit_id(); })) {
    fail<Busy>(
        "another writer has not finished its commit in {} ms, and may be stopped; resume or end it, and try again",
        patience.timeout.count());
  }
  ++turn_.depth;
  turn_.holder = thread_number();
}

bool CommitLock::is_held_here(const SharedStore& store) { return store.commit_turn.holder == thread_number(); }

CommitLock::~CommitLock() {
  if (--turn_.depth > 0) return;
  turn_.holder = 0;
  turn_.lock.release();
}

}  // namespace tstore
