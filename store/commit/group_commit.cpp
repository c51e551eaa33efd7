// In a store that syncs, threads share the index's flushes:
//
// 1. A thread that finds no leader becomes it. The others wait in a queue.
// 2. The leader takes the commit lock, and then the whole queue.
// 3. In one index write, it checks each draft against all before it, and publishes it as a generation of its own.
// 4. It commits, and only then wakes them.
#include "store/commit/group_commit.hpp"

#include "store/commit/changes_since.hpp"
#include "store/commit/publisher.hpp"
#include "store/commit/tag_copies.hpp"

namespace tstore {

/// Its thread leaves it alone from when a leader takes it out of the queue until it is settled.
struct WaitingCommit {
  Draft& draft;
  bool is_settled = false;
  /// With none of these three, it is yet to be published.
  std::optional<CommitSummary> summary;
  bool must_catch_up = false;
  std::exception_ptr failure;
};

namespace {

// After this a thread waits for the commit lock itself, and so heeds its own timeout and interrupts.
constexpr std::chrono::milliseconds longest_wait_for_leader{20};

bool can_share_flushes(const Draft& draft) {
  // A delete has to fit on a full disk.
  const bool deletes =
      std::ranges::any_of(draft.edits, [](const auto& edit) { return edit.second.did(Action::remove); });
  return draft.store().format.sync && !deletes && !draft.changes_tags() && !draft.restoring &&
         !CommitLock::is_held_here(draft.store());
}

/// Throws Conflict.
bool is_up_to_date(const Draft& draft, const IndexWrite& write) {
  const Generation newest = write.header.generation;
  draft.reads.check_unchanged(write.transaction, draft.generation(), newest);
  return chunks_to_merge(draft, write.transaction, newest).empty() &&
         (!keeps_mapped_elements(draft) || newest == draft.generation());
}

std::optional<CommitSummary> publish_alone(Draft& draft, IndexWrite& write) {
  if (!is_up_to_date(draft, write)) return std::nullopt;
  // Our own pin would keep this commit from reclaiming the generation that the draft began on.
  draft.unpin();
  const CommitSummary summary = publish_draft(write, draft, Reclaiming::first);
  write.check_interrupt();
  // A commit that throws may still have reached the disk, so from here on the draft must not remove its files.
  draft.transfer_files_to(write);
  write.commit();
  return summary;
}

std::optional<CommitSummary> publish_alone(Draft& draft) {
  IndexWrite write(draft.store(), draft.connection.patience, index_bytes_of(draft));
  return publish_alone(draft, write);
}

/// Each thread adds its own context to the exception that it gets.
std::exception_ptr copy_of_current_exception() try { throw; } catch (const NoSpace& error) {
  return std::make_exception_ptr(error);
} catch (const IoError& error) {
  return std::make_exception_ptr(error);
} catch (const Corrupt& error) {
  return std::make_exception_ptr(error);
} catch (const std::exception& error) {
  return std::make_exception_ptr(Error(error.what()));
}

/// The one thread that publishes for those that wait. It settles them all, however it ends.
class Leader {
 public:
  explicit Leader(WaitingCommit& own) : own_(own), store_(own.draft.store()) {}
  ~Leader() {
    const std::lock_guard guard(store_.commit_queue.mutex);
    for (WaitingCommit* member : members_) member->is_settled = true;
    store_.commit_queue.has_leader = false;
    store_.commit_queue.changed.notify_all();
  }
  Leader(const Leader&) = delete;
  Leader& operator=(const Leader&) = delete;

  void publish() {
    const Patience& patience = own_.draft.connection.patience;
    std::optional<CommitLock> turn(std::in_place, store_, patience);
    {
      const std::lock_guard guard(store_.commit_queue.mutex);
      store_.commit_queue.waiting.push_back(&own_);
      members_.swap(store_.commit_queue.waiting);
    }
    std::uint64_t bytes = 0;
    for (const WaitingCommit* member : members_) bytes += index_bytes_of(member->draft);
    IndexWrite write(store_, patience, bytes);
    turn.reset();
    if (members_.size() > 1) return publish_together(write);
    own_.summary = publish_alone(own_.draft, write);
    own_.must_catch_up = !own_.summary;
  }

 private:
  // The drafts keep their pins, since they may have to go alone after all.
  void publish_together(IndexWrite& write) {
    std::vector<std::pair<WaitingCommit*, CommitSummary>> published;
    try {
      for (WaitingCommit* member : members_) {
        const Reclaiming reclaiming = published.empty() ? Reclaiming::first : Reclaiming::never;
        if (admits(*member, write)) published.emplace_back(member, publish_draft(write, member->draft, reclaiming));
      }
    } catch (const Error&) {
      return;  // Alone, only the draft that is at fault will fail.
    }
    try {
      for (const auto& [member, summary] : published) member->draft.transfer_files_to(write);
      if (!published.empty()) write.commit();
      for (const auto& [member, summary] : published) member->summary = summary;
    } catch (const std::exception&) {
      for (const auto& [member, summary] : published) member->failure = copy_of_current_exception();
    }
  }

  static bool admits(WaitingCommit& member, const IndexWrite& write) {
    try {
      member.must_catch_up = !is_up_to_date(member.draft, write);
    } catch (const Conflict&) {
      member.must_catch_up = true;  // Its own thread then finds the conflict.
    }
    return !member.must_catch_up;
  }

  WaitingCommit& own_;
  SharedStore& store_;
  std::vector<WaitingCommit*> members_;
};

}  // namespace

std::optional<CommitSummary> try_publish(Draft& draft) {
  draft.connection.check_interrupt();
  if (!can_share_flushes(draft)) return publish_alone(draft);
  SharedStore::CommitQueue& queue = draft.store().commit_queue;
  WaitingCommit own{draft};
  std::unique_lock guard(queue.mutex);
  queue.waiting.push_back(&own);
  const auto deadline = std::chrono::system_clock::now() + longest_wait_for_leader;
  queue.changed.wait_until(guard, deadline, [&] { return own.is_settled || !queue.has_leader; });
  const bool is_taken = std::erase(queue.waiting, &own) == 0;
  if (is_taken) queue.changed.wait(guard, [&] { return own.is_settled; });
  const bool leads = !is_taken && !std::exchange(queue.has_leader, true);
  guard.unlock();

  if (leads) Leader(own).publish();
  if (own.failure) std::rethrow_exception(own.failure);
  return own.summary || own.must_catch_up ? own.summary : publish_alone(draft);
}

}  // namespace tstore
