#include "store/commit/committer.hpp"

#include "store/commit/mapped_sync.hpp"
#include "store/commit/publisher.hpp"
#include "store/commit/staging.hpp"
#include "store/generations/index_write.hpp"

namespace tstore {
namespace {

using MovedChunks = std::map<Id, std::vector<std::string>>;

/// Checks what the draft read, and finds its partly written chunks whose base a later commit replaced.
MovedChunks compare(const Draft& draft, const index::Transaction& transaction, Generation newest) {
  MovedChunks moved;
  if (newest == draft.generation()) return moved;
  draft.reads.check_unchanged(transaction, draft.generation(), newest);
  index::Cursor chunks(transaction, index::Table::chunks);
  for (const auto& [id, edit] : draft.edits) {
    if (edit.did(Action::remove)) continue;
    for (const auto& [key, chunk] : edit.chunks) {
      if (!chunk.patches.empty() && differs(chunks, key, draft.generation(), newest)) moved[id].push_back(key);
    }
  }
  return moved;
}

std::optional<Committed> try_publish(Draft& draft) {
  draft.context.check_interrupt();
  Update update(draft.engine(), draft.context.patience, index_bytes_of(draft));
  if (!compare(draft, update.transaction, update.header.generation).empty()) return std::nullopt;
  draft.unpin();
  const Committed committed = publish_draft(update, draft);
  update.check_interrupt();
  draft.hand_over(update);
  update.commit();
  return committed;
}

}  // namespace

Committed commit(Draft& draft) {
  if (draft.empty()) return {.generation = draft.generation()};
  write_open_chunks(draft);
  const std::vector<File> frozen = sync_mapped_files(draft);
  std::optional<CommitLock> turn;
  for (int tries = 0;; ++tries) {
    if (tries == tries_without_lock) turn.emplace(draft.engine(), draft.context.patience);
    rebase(draft);
    draft.segments.sync();
    if (const auto committed = try_publish(draft)) {
      show_mapped_files(draft);
      return *committed;
    }
  }
}

Generation commit_and_tidy(Context& context, Draft& draft, FunctionRef<void()> release) {
  Committed committed;
  try {
    committed = commit(draft);
  } catch (...) {
    if (draft.handed_over()) {
      release();
      tidy_after_failure(context);
    }
    throw;
  }
  release();
  if (committed.changed) touch(context.engine().folder.path());  // Caches, such as xarray's, go by this time.
  tidy_after(context, committed);
  return committed.generation;
}

void rebase(Draft& draft) {
  if (IndexRead(draft.engine()).header.generation == draft.generation()) return;
  Pin pin = Pin::newest(draft.engine());
  const MovedChunks moved = compare(draft, IndexRead(draft.engine()).transaction, pin.generation);
  State newer(draft.context, pin.generation, State::Kind::live);
  for (const auto& [id, keys] : moved) stage_merge(draft, draft.resume_edit(id), keys, newer);
  for (auto& [id, edit] : draft.edits) {
    if (!edit.base) continue;
    edit.base = newer.descriptor(id);
    edit.current = std::make_shared<const Descriptor>(edit.applied_to(*edit.base));
  }
  draft.move_to(std::move(pin));
}

}  // namespace tstore
