// A commit goes in these steps. docs/format.md says what a crash after each leaves.
//
// 1. Store the chunks that are still open, and sync the mapped files.
// 2. Catch up with the newest generation: check what was read, and merge the chunks that others wrote too.
// 3. Sync the segments, and for a tag copy the mapped tensors.
// 4. Under the commit lock, check again, and publish. If there is more to merge by then, go back to step 2.
// 5. For a restore, put back the elements of mapped tensors.
// 6. With no lock held, reclaim and clean.
#include "store/commit/committer.hpp"

#include "store/commit/changes_since.hpp"
#include "store/commit/group_commit.hpp"
#include "store/commit/mapped_restore.hpp"
#include "store/commit/mapped_sync.hpp"
#include "store/commit/publisher.hpp"
#include "store/commit/staging.hpp"
#include "store/commit/tag_copies.hpp"

namespace tstore {

CommitSummary commit(Draft& draft) {
  if (draft.empty()) return {.generation = draft.generation()};
  // Before its copies are made in vain.
  for (const auto& [name, options, at] : draft.new_tags) {
    if (!options.overwrite && !options.exist_ok && !draft.removed_tags.contains(name))
      check_tag_is_free(IndexRead(draft.store()).transaction, name);
  }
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
  if (newest_generation(draft.store()) == draft.generation()) return;
  Pin pin = Pin::newest(draft.store());
  draft.reads.check_unchanged(IndexRead(draft.store()).transaction, draft.generation(), pin.generation);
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
