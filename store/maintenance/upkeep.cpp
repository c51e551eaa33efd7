#include "store/maintenance/upkeep.hpp"

#include "mmap/base/log.hpp"
#include "store/generations/index_write.hpp"
#include "store/maintenance/cleaner.hpp"
#include "store/maintenance/reclaimer.hpp"
#include "store/maintenance/sweeper.hpp"
#include "store/maintenance/unsynced_check.hpp"

namespace tstore {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t versions_per_update = 32768;
constexpr std::size_t versions_per_small_update = 256;
// Less than this can wait for the next commit, which frees it at no extra cost.
constexpr std::uint64_t urgent_retired_bytes = 4 << 20;
constexpr std::uint64_t most_bytes_cleaned_at_once = 256 << 20;
// Long enough for a writer that has been waiting through a step to try the lock again.
constexpr auto pause_for_other_writers = std::chrono::milliseconds(10);
constexpr auto longest_deaf_time = std::chrono::milliseconds(50);
constexpr Clock::duration least_sweep_interval = std::chrono::seconds(5);
constexpr int sweep_interval_per_duration = 100;

void quietly(FunctionRef<void()> work) noexcept {
  try {
    work();
  } catch (const std::exception& error) {
    log(LogLevel::warn, "housekeeping will be tried again later: {}", error.what());
  }
}

/// One update. Returns whether there is more to do, and adds the bytes freed to `turnover`.
bool reclaim_step(Engine& engine, const Patience& patience, std::uint64_t& turnover) {
  for (std::size_t budget = versions_per_update;; budget = versions_per_small_update) {
    try {
      Update update(engine, patience);
      const Reclaimed reclaimed = reclaim(update, budget);
      if (reclaimed.versions > 0) update.commit();
      turnover += reclaimed.bytes;
      return reclaimed.versions >= budget;
    } catch (const NoSpace&) {
      // On a full disk, smaller steps fit in the room that the index keeps.
      if (budget == versions_per_small_update) throw;
    }
  }
}

void tidy_in_background(Engine& engine, std::uint64_t turnover) {
  engine.background.start([&engine, turnover]() mutable {
    const auto check_cancelled = [&] {
      if (engine.background.is_cancelled()) throw std::runtime_error("it was cancelled");
    };
    quietly([&] {
      const WriterMarks::AtWork at_work(engine.marks);
      const Patience patience{.check_interrupt = check_cancelled};
      while (reclaim_step(engine, patience, turnover)) {
        check_cancelled();
        std::this_thread::sleep_for(pause_for_other_writers);
      }
      clean_as_needed(engine, patience, turnover);
    });
  });
}

void sweep_if_due(Context& context) {
  Engine& engine = context.engine();
  const auto start = Clock::now();
  const auto set_next = [&](Clock::time_point next) {
    engine.with_notes([&](Engine::Notes& notes) { notes.next_sweep = next; });
  };
  const bool due = engine.with_notes([&](Engine::Notes& notes) {
    if (start < notes.next_sweep) return false;
    notes.next_sweep = start + least_sweep_interval;
    return true;
  });
  if (!due) return;
  try {
    sweep_if_needed(context);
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

void prepare_to_write(Context& context) {
  context.engine().background.wait_for_own([&] { context.check_interrupt(); });
  note_unsynced_use(context);
  sweep_if_due(context);
}

void tidy_after(Context& context, const Committed& committed) noexcept {
  if (!committed.changed) return;
  Engine& engine = context.engine();
  quietly([&] {
    const Patience briefly{.timeout = {}};
    const bool interruptible = static_cast<bool>(context.options.check_interrupt);
    const auto deadline = interruptible ? Clock::now() + longest_deaf_time : Clock::time_point::max();
    std::uint64_t turnover = committed.turnover_bytes;
    try {
      bool more = committed.let_go || committed.retired_bytes >= urgent_retired_bytes;
      while (more && (more = reclaim_step(engine, briefly, turnover)) && Clock::now() < deadline)
        std::this_thread::sleep_for(pause_for_other_writers);
      const bool cleans_much = turnover - committed.turnover_bytes >= most_bytes_cleaned_at_once;
      if (!more && !(cleans_much && interruptible)) return clean_as_needed(engine, briefly, turnover);
    } catch (const Busy& error) {
      log(LogLevel::debug, "{}", error.what());
    }
    tidy_in_background(engine, turnover);
  });
}

void finish_upkeep(Context& context) try {
  context.engine().background.wait_for_own([&] { context.check_interrupt(); });
} catch (...) {
  context.engine().background.cancel();
  throw;
}

void tidy_after_failure(Context& context) noexcept {
  quietly([&] {
    Context uninterrupted(context.shared_engine(), {.cache_bytes = 0, .busy_timeout = {}});
    sweep(uninterrupted);
  });
}

void compact(Context& context) {
  Engine& engine = context.engine();
  engine.background.wait([&] { context.check_interrupt(); });
  sweep(context);
  for (std::uint64_t freed = 0; reclaim_step(engine, context.patience, freed);) {
    context.check_interrupt();
    std::this_thread::sleep_for(pause_for_other_writers);
  }
  clean_everything(engine, context.patience);
}

}  // namespace tstore
