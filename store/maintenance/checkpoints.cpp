#include "store/maintenance/checkpoints.hpp"

#include "index/checkpoint.hpp"
#include "index/journal/replay.hpp"
#include "store/generations/index_write.hpp"

namespace tstore {
namespace {

// So that checkpoints which keep failing, as on a full disk, take a small share of a writer's time.
constexpr int pauses_per_failure = 20;

bool is_journal_whole(SharedStore& store, const index::JournalPosition& position) try {
  const auto run = index::JournalRun::find(store.database.journal, position.store);
  return run && !position.is_broken && run->checkpoint >= position.log && run->sequence >= position.sequence &&
         (run->ends_cleanly || run->sequence > position.sequence);
} catch (const Corrupt&) {
  return false;
}

}  // namespace

void checkpoint_if_due(SharedStore& store, FunctionRef<void()> check_interrupt) {
  const auto now = std::chrono::steady_clock::now();
  if (!needs_checkpoint(store.database) ||
      store.with_writer_state([&](const SharedStore::WriterState& state) { return now < state.next_checkpoint; })) {
    return;
  }
  const Lock turn = store.locks->try_lock(lock_byte::checkpoint, LockKind::exclusive);
  if (!turn || !needs_checkpoint(store.database)) return;
  store.folder.check_in_place();
  try {
    take_checkpoint(store.database, check_interrupt);
  } catch (const Error&) {
    const auto end = std::chrono::steady_clock::now();
    store.with_writer_state(
        [&](SharedStore::WriterState& state) { state.next_checkpoint = end + (end - now) * pauses_per_failure; });
    throw;
  }
}

void mend_journal(Connection& connection) {
  SharedStore& store = connection.store();
  const index::JournalPosition position = store.database.journal_position();
  if (position.sequence == 0 || is_journal_whole(store, position)) return;
  {
    IndexWrite write(store, connection.patience);
    write.transaction.start_new_log();
    write.commit();
  }
  checkpoint_if_due(store, [&] { connection.check_interrupt(); });
}

}  // namespace tstore
