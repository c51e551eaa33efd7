#include "store/commit/committer.hpp"

#include "mmap/base/log.hpp"
#include "store/commit/publisher.hpp"
#include "store/commit/staging.hpp"
#include "store/mapped/mapped_file.hpp"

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

bool writes_mapped_file(const TensorEdit& edit) {
  return edit.current->mapped() && !edit.did(Action::remove) &&
         (!edit.base || edit.changed_shape() || edit.did(Action::flush) || edit.did(Action::freeze));
}

/// Returns the locks that keep writers away from existing files being frozen. Nobody else can reach a new one.
std::vector<File> sync_mapped_files(Draft& draft) {
  std::vector<File> frozen;
  bool created = false;
  for (auto& [id, edit] : draft.edits) {
    if (!writes_mapped_file(edit)) continue;
    const DescriptorPointer tensor = edit.current;
    const MappedFile mapped(draft.context, *tensor);
    const bool freezes = tensor->constant && (!edit.base || !edit.base->constant);
    if (tensor->constant && !freezes) continue;
    if (!freezes) static_cast<void>(WritePermit(draft.context, *tensor));  // A failed freeze may have left its mark.
    File file = freezes ? mapped.lock_for_freezing() : mapped.open(File::Access::write);
    if (freezes) edit.change([&](Descriptor& changed) { changed.content_checksum = mapped.content_checksum(); });
    if (freezes) mapped.trim(file);
    // The header never shows a shape before it is committed, unless the file itself is not.
    if (!edit.base || (freezes && !edit.changed_shape())) mapped.write_header(file);
    if (draft.engine().format.sync) file.sync();
    if (freezes && edit.base) frozen.push_back(std::move(file));
    created |= !edit.base;
  }
  if (created && draft.engine().format.sync) sync_folder(draft.engine().folder.subfolder(DataFile::mapped));
  return frozen;
}

void update_mapped_headers(const Draft& draft, const std::vector<File>& frozen) {
  for (const auto& [id, edit] : draft.edits) {
    if (!writes_mapped_file(edit) || !edit.base || !edit.changed_shape()) continue;
    try {
      const MappedFile mapped(draft.context, *edit.current);
      const auto open = std::ranges::find(frozen, mapped.path(), &File::path);
      open != frozen.end() ? mapped.write_header(*open) : mapped.write_header(mapped.open(File::Access::write));
    } catch (const Error& error) {
      log(LogLevel::warn, "{}", error.what());  // The commit stands, and the next append writes the header again.
    }
  }
}

std::optional<Committed> try_publish(Draft& draft) {
  draft.context.check_interrupt();
  Update update(draft.engine(), draft.context.options.check_interrupt);
  if (!compare(draft, update.transaction, update.header.generation).empty()) return std::nullopt;
  draft.unpin();
  const Committed committed = publish_draft(update, draft);
  draft.hand_over(update);
  update.commit();
  return committed;
}

}  // namespace

Committed commit(Draft& draft) {
  if (draft.empty()) return {.generation = draft.generation()};
  const std::vector<File> frozen = sync_mapped_files(draft);
  std::optional<CommitLock> turn;
  for (int tries = 0;; ++tries) {
    if (tries == tries_without_lock)
      turn.emplace(*draft.engine().locks, LockKind::exclusive, draft.context.options.check_interrupt);
    rebase(draft);
    draft.segments.sync();
    if (const auto committed = try_publish(draft)) {
      update_mapped_headers(draft, frozen);
      return *committed;
    }
  }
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
