// A commit goes in these steps. docs/format.md says what a crash after each leaves.
//
// 1. Store the chunks that are still open, and sync the mapped files.
// 2. Catch up with the newest generation: check what was read, and merge the chunks that others wrote too.
// 3. Sync the segments, and for a tag copy the mapped tensors.
// 4. Under the commit lock, check again, and publish. If there is more to merge by then, go back to step 2.
// 5. For a restore, put back the elements of mapped tensors.
// 6. With no lock held, reclaim and clean.
#include "store/commit/committer.hpp"

#include "store/commit/mapped_restore.hpp"
#include "store/commit/mapped_sync.hpp"
#include "store/commit/publisher.hpp"
#include "store/commit/staging.hpp"
#include "store/commit/tag_copies.hpp"
#include "store/generations/index_write.hpp"

namespace tstore {
namespace {

using MovedChunks = std::map<Id, std::vector<std::string>>;

/// Throws Conflict if a later commit changed anything that the draft read.
void check_reads(const Draft& draft, const index::Transaction& transaction, Generation newest) {
  if (newest != draft.generation()) draft.reads.check_unchanged(transaction, draft.generation(), newest);
}

/// The draft's partly written chunks whose base a later commit replaced.
MovedChunks chunks_to_merge(const Draft& draft, const index::Transaction& transaction, Generation newest) {
  MovedChunks moved;
  if (newest == draft.generation()) return moved;
  index::Cursor chunks(transaction, index::Table::chunks);
  for (const auto& [id, edit] : draft.edits) {
    if (edit.did(Action::remove)) continue;
    for (const auto& [key, chunk] : edit.chunks) {
      if (!chunk.patches.empty() && differs(chunks, key, draft.generation(), newest)) moved[id].push_back(key);
    }
  }
  return moved;
}

/// Nothing if the draft must catch up first.
std::optional<CommitSummary> try_publish(Draft& draft) {
  draft.connection.check_interrupt();
  IndexWrite write(draft.store(), draft.connection.patience, index_bytes_of(draft));  // Holds the commit lock.
  check_reads(draft, write.transaction, write.header.generation);
  if (!chunks_to_merge(draft, write.transaction, write.header.generation).empty()) return std::nullopt;
  if (keeps_mapped_elements(draft) && write.header.generation != draft.generation()) return std::nullopt;

  // Our own pin would keep this commit from reclaiming the generation that the draft began on.
  draft.unpin();
  const CommitSummary summary = publish_draft(write, draft);
  write.check_interrupt();
  // A commit that throws may still have reached the disk, so from here on the draft must not remove its files.
  draft.transfer_files_to(write);
  write.commit();
  return summary;
}

}  // namespace

CommitSummary commit(Draft& draft) {
  if (draft.empty()) return {.generation = draft.generation()};
  // Before its copies are made in vain.
  if (draft.new_tag) check_tag_is_free(IndexRead(draft.store()).transaction, *draft.new_tag);
  write_open_chunks(draft);
  // These locks keep writers from a file between its checksum and the commit that makes it constant.
  const std::vector<File> frozen = sync_mapped_files(draft);
  std::optional<CommitLock> turn;
  for (int tries = 0;; ++tries) {
    if (tries == tries_without_lock) turn.emplace(draft.store(), draft.connection.patience);
    rebase(draft);
    // After the merge, which adds records, and before the index can point to any of them.
    draft.segments.sync();
    if (keeps_mapped_elements(draft)) copy_for_tag(draft);
    if (const auto summary = try_publish(draft)) {
      turn.reset();
      show_mapped_files(draft);
      if (draft.restoring) restore_in_place(draft);
      return *summary;
    }
    if (draft.tag_copies.empty() || turn) continue;
    rebase(draft);
    stop_growth_of_copied(draft);
  }
}

Generation commit_and_maintain(Connection& connection, Draft& draft, FunctionRef<void()> release) {
  CommitSummary summary;
  try {
    summary = commit(draft);
  } catch (...) {
    if (draft.has_transferred_files()) {
      release();
      maintain_after_failure(connection);
    }
    throw;
  }
  release();
  if (summary.changed) touch(connection.store().folder.path());  // Caches, such as xarray's, go by this time.
  maintain_after(connection, summary);
  return summary.generation;
}

void rebase(Draft& draft) {
  if (IndexRead(draft.store()).header.generation == draft.generation()) return;
  Pin pin = Pin::newest(draft.store());
  check_reads(draft, IndexRead(draft.store()).transaction, pin.generation);
  const MovedChunks moved = chunks_to_merge(draft, IndexRead(draft.store()).transaction, pin.generation);
  GenerationReader newer(draft.connection, pin.generation, GenerationReader::Kind::live);
  for (const auto& [id, keys] : moved) stage_merge(draft, draft.resume_edit(id), keys, newer);
  for (auto& [id, edit] : draft.edits) {
    if (!edit.base) continue;
    edit.base = newer.descriptor(id);
    edit.current = std::make_shared<const Descriptor>(edit.applied_to(*edit.base));
  }
  draft.move_to(std::move(pin));
}

}  // namespace tstore
