#include "store/maintenance/upkeep.hpp"

#include "mmap/base/log.hpp"
#include "store/maintenance/cleaner.hpp"
#include "store/maintenance/reboot.hpp"
#include "store/maintenance/reclaimer.hpp"
#include "store/maintenance/sweeper.hpp"

namespace tstore {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t versions_per_update = 32768;
constexpr std::size_t versions_per_small_update = 256;
// Less than this can wait for the next commit, which frees it at no extra cost.
constexpr std::uint64_t urgent_retired_bytes = 4 << 20;
constexpr Clock::duration least_sweep_interval = std::chrono::seconds(5);
constexpr int sweep_interval_per_duration = 100;

void quietly(FunctionRef<void()> work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    log(LogLevel::warn, "housekeeping will be tried again later: {}", error.what());
  }
}

/// In steps, between which other writers get their turn. Returns the bytes freed.
std::uint64_t reclaim_all(Engine& engine, FunctionRef<void()> between_steps) {
  std::size_t budget = versions_per_update;
  for (std::uint64_t bytes = 0;; between_steps()) {
    try {
      Update update(engine);
      const Reclaimed reclaimed = reclaim(update, budget);
      if (reclaimed.versions > 0) update.commit();
      bytes += reclaimed.bytes;
      if (reclaimed.versions < budget) return bytes;
    } catch (const NoSpace&) {
      // On a full disk, smaller steps fit in the room that the index keeps.
      if (std::exchange(budget, versions_per_small_update) == versions_per_small_update) throw;
    }
  }
}

void sweep_if_due(Context& context) {
  Engine& engine = context.engine();
  const auto start = Clock::now();
  const bool due = engine.with_notes([&](Engine::Notes& notes) {
    if (start < notes.next_sweep) return false;
    notes.next_sweep = start + least_sweep_interval;
    return true;
  });
  if (!due) return;
  sweep(context);
  const auto next = start + (Clock::now() - start) * sweep_interval_per_duration;
  engine.with_notes([&](Engine::Notes& notes) { notes.next_sweep = std::max(notes.next_sweep, next); });
}

}  // namespace

void prepare_to_write(Context& context) {
  note_unsynced_use(context.engine());
  quietly([&] { sweep_if_due(context); });
}

void tidy_after(Engine& engine, const Committed& committed) noexcept {
  if (!committed.changed) return;
  quietly([&] {
    std::uint64_t turnover = committed.turnover_bytes;
    if (committed.let_go || committed.retired_bytes >= urgent_retired_bytes) turnover += reclaim_all(engine, [] {});
    clean_as_needed(engine, turnover);
  });
}

void tidy_after_failure(Context& context) noexcept {
  quietly([&] { sweep(context); });
}

void compact(Context& context) {
  const auto check_interrupt = [&] { context.check_interrupt(); };
  sweep(context);
  reclaim_all(context.engine(), check_interrupt);
  clean_everything(context.engine(), check_interrupt);
}

}  // namespace tstore
