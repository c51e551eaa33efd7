#include "store/maintenance/upkeep.hpp"

#include "index/checkpoint.hpp"
#include "mmap/base/log.hpp"
#include "store/generations/index_write.hpp"
#include "store/maintenance/checkpoints.hpp"
#include "store/maintenance/cleaner.hpp"
#include "store/maintenance/reclaimer.hpp"
#include "store/maintenance/sweeper.hpp"
#include "store/maintenance/unsynced_check.hpp"

namespace tstore {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t versions_per_write = 32768;
constexpr std::size_t versions_per_small_write = 256;
// Less than this can wait for the next commit, which frees it at no extra cost.
constexpr std::uint64_t urgent_retired_bytes = 4 << 20;
constexpr std::uint64_t most_bytes_cleaned_at_once = 256 << 20;
// Long enough for a writer that has been waiting through a step to try the lock again.
constexpr auto pause_for_other_writers = std::chrono::milliseconds(10);
constexpr auto longest_deaf_time = std::chrono::milliseconds(50);
constexpr std::uint64_t least_slow_index_bytes = 32 << 20;
constexpr Clock::duration least_sweep_interval = std::chrono::seconds(5);
constexpr int sweep_interval_per_duration = 100;

void quietly(FunctionRef<void()> work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    log(LogLevel::warn, "housekeeping will be tried again later: {}", error.what());
  }
}

/// One index write. Returns whether there is more to do, and adds the bytes freed to `turnover`.
bool reclaim_step(SharedStore& store, const Patience& patience, std::uint64_t& turnover) {
  for (std::size_t budget = versions_per_write;; budget = versions_per_small_write) {
    try {
      IndexWrite write(store, patience);
      const Reclaimed reclaimed = reclaim(write, budget);
      if (reclaimed.versions > 0) write.commit();
      turnover += reclaimed.bytes;
      return reclaimed.versions >= budget;
    } catch (const NoSpace&) {
      // On a full disk, smaller steps fit in the room that the index keeps.
      if (budget == versions_per_small_write) throw;
    }
  }
}

void check_not_cancelled(const SharedStore& store) {
  if (store.background.is_cancelled()) throw std::runtime_error("it was cancelled");
}

void maintain_in_background(SharedStore& store, std::chrono::milliseconds timeout, std::uint64_t turnover) {
  store.background.start([&store, timeout, turnover]() mutable {
    const auto check_cancelled = [&] { check_not_cancelled(store); };
    quietly([&] {
      const WriterMarks::AtWork at_work(store.marks);
      const Patience patience{timeout, check_cancelled};
      while (reclaim_step(store, patience, turnover)) {
        check_cancelled();
        std::this_thread::sleep_for(pause_for_other_writers);
      }
      clean_as_needed(store, patience, turnover);
    });
    quietly([&] { checkpoint_if_due(store, check_cancelled); });
  });
}

void keep_journal(Connection& connection) {
  SharedStore& store = connection.store();
  if (!needs_checkpoint(store.database)) return;
  if (!connection.options.check_interrupt ||
      index::Database::examine(store.folder.path()).size < least_slow_index_bytes)
    return checkpoint_if_due(store, [] {});
  store.background.start([&store] { quietly([&] { checkpoint_if_due(store, [&] { check_not_cancelled(store); }); }); });
}

void sweep_if_due(Connection& connection) {
  SharedStore& store = connection.store();
  const auto start = Clock::now();
  const auto set_next = [&](Clock::time_point next) {
    store.with_writer_state([&](SharedStore::WriterState& state) { state.next_sweep = next; });
  };
  const bool due = store.with_writer_state([&](SharedStore::WriterState& state) {
    if (start < state.next_sweep) return false;
    state.next_sweep = start + least_sweep_interval;
    return true;
  });
  if (!due) return;
  try {
    sweep_if_needed(connection);
    set_next(start + std::max(least_sweep_interval, (Clock::now() - start) * sweep_interval_per_duration));
  } catch (const IoError& error) {
    log(LogLevel::warn, "the sweep will be tried again later: {}", error.what());
  } catch (const NotFound& error) {
    log(LogLevel::warn, "the sweep will be tried again later: {}", error.what());
  } catch (...) {
    set_next(start);
    throw;
  }
}

}  // namespace

void prepare_to_write(Connection& connection) {
  connection.store().background.wait_for_own([&] { connection.check_interrupt(); });
  note_unsynced_use(connection);
  sweep_if_due(connection);
}

void maintain_after(Connection& connection, const CommitSummary& summary) noexcept {
  if (!summary.changed) return;
  SharedStore& store = connection.store();
  quietly([&] {
    const Patience briefly{.timeout = {}};
    const bool interruptible = static_cast<bool>(connection.options.check_interrupt);
    const auto deadline = interruptible ? Clock::now() + longest_deaf_time : Clock::time_point::max();
    std::uint64_t turnover = summary.turnover_bytes;
    bool more = summary.removed_tensor_or_tag || summary.retired_bytes >= urgent_retired_bytes;
    while (more) {
      more = reclaim_step(store, briefly, turnover);
      if (!more || Clock::now() >= deadline) break;
      std::this_thread::sleep_for(pause_for_other_writers);
    }
    const bool cleans_much = turnover - summary.turnover_bytes >= most_bytes_cleaned_at_once;
    if (more || (cleans_much && interruptible))
      return maintain_in_background(store, connection.patience.timeout, turnover);
    clean_as_needed(store, briefly, turnover);
  });
  quietly([&] { keep_journal(connection); });
}

void finish_upkeep(Connection& connection) try {
  connection.store().background.wait_for_own([&] { connection.check_interrupt(); });
} catch (...) {
  connection.store().background.cancel();
  throw;
}

void maintain_after_failure(Connection& connection) noexcept {
  quietly([&] {
    Connection uninterrupted(connection.shared_store(), {.cache_bytes = 0, .busy_timeout = {}});
    sweep(uninterrupted);
  });
}

void compact(Connection& connection, const ProgressCallback& progress) {
  SharedStore& store = connection.store();
  store.background.wait([&] { connection.check_interrupt(); });
  sweep(connection);
  for (std::uint64_t freed = 0; reclaim_step(store, connection.patience, freed);) {
    connection.check_interrupt();
    std::this_thread::sleep_for(pause_for_other_writers);
  }
  clean_everything(store, connection.patience, progress);
  mend_journal(connection);
}

}  // namespace tstore
