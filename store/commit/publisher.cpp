#include "store/commit/publisher.hpp"

#include "mmap/base/log.hpp"
#include "store/commit/restore.hpp"
#include "store/generations/attributes.hpp"
#include "store/maintenance/reclaimer.hpp"
#include "store/schema/attributes.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

constexpr std::array<std::string_view, action_count> action_names{"create", "append", "resize", "write",   "rename",
                                                                  "attrs",  "flush",  "freeze", "persist", "delete"};

constexpr std::size_t chunks_per_interrupt_check = 1024;

/// Each commit frees several times what it retires, so a backlog shrinks while no commit does unbounded work.
std::size_t reclaim_budget(const Draft& draft) {
  std::size_t versions = 256;
  for (const auto& [id, edit] : draft.edits) versions += 3 + edit.chunks.size();
  return 4 * versions;
}

/// Null for one that cannot be read, which then stays, so that it fails no other's commit.
DescriptorPointer find_abandoned(const Revision& revision, Id id) try {
  DescriptorPointer tensor = revision.find(id);
  if (tensor) revision.check_removable(*tensor);
  return tensor;
} catch (const Error& error) {
  log(LogLevel::warn, "cannot remove tensor {}, which has lost its holder: {}", id, error.what());
  return nullptr;
}

/// Returns whether there were any. A draft holds the tensors that it changes.
bool remove_abandoned_tensors(Revision& revision) {
  std::vector<Id> abandoned;
  try {
    revision.update.transaction.scan(index::Table::scratch, {}, [&](const index::Entry& entry) {
      const Id id = index::leading_number(entry.key);
      if (!revision.update.engine.locks->is_locked(lock_byte::owner(id))) abandoned.push_back(id);
      return true;
    });
  } catch (const Corrupt& error) {
    log(LogLevel::warn, "{}", error.what());
  }
  bool removed = false;
  for (const Id id : abandoned) {
    if (const DescriptorPointer tensor = find_abandoned(revision, id)) {
      revision.remove(*tensor);
      revision.log(action_names.back(), tensor->name);
      removed = true;
    }
  }
  return removed;
}

DescriptorPointer committed_version(const Revision& revision, const TensorEdit& edit) {
  DescriptorPointer tensor = revision.find(edit.base->id);
  if (!tensor) fail<Conflict>("the last holder of '{}' left during this transaction; run it again", edit.base->name);
  return tensor;
}

bool rebinds_name(const TensorEdit& edit) {
  return !edit.base || edit.did(Action::rename) || edit.did(Action::persist);
}

void publish_tensor(Revision& revision, const TensorEdit& edit) {
  Descriptor tensor = edit.base ? edit.applied_to(*committed_version(revision, edit)) : *edit.current;
  if (edit.shrunk || edit.did(Action::freeze)) tensor.reset = revision.generation;
  std::size_t published = 0;
  for (const auto& [key, chunk] : edit.chunks) {
    if (published++ % chunks_per_interrupt_check == 0) revision.update.check_interrupt();
    if (chunk.address) revision.update.add_live(chunk.address);
    tensor.stored_bytes += chunk.address.size;
    if (edit.base) {
      tensor.stored_bytes -= revision.put_chunk(key, chunk.address);
    } else if (chunk.address) {
      revision.add_chunk(key, chunk.address);
    }
  }
  if (rebinds_name(edit)) revision.bind_name(tensor);
  edit.base ? revision.put_descriptor(tensor) : revision.add_descriptor(tensor);

  for (std::size_t action = 0; action < action_count; ++action) {
    if (!edit.actions[action]) continue;
    revision.log(action_names[action], tensor.name);
    if (!edit.base) break;  // "create" says it all.
  }
}

void publish_tensors(Revision& revision, const Draft& draft) {
  for (const auto& [id, edit] : draft.edits) {
    revision.update.check_interrupt();
    if (!edit.base) continue;
    if (edit.did(Action::remove)) {
      revision.remove(*revision.find(id));
      revision.log(action_names.back(), edit.base->name);
    } else if (rebinds_name(edit)) {
      revision.free_name(*revision.find(id));
    }
  }
  for (const auto& [id, edit] : draft.edits) {
    if (!edit.did(Action::remove)) publish_tensor(revision, edit);
  }
}

void publish_attributes(Revision& revision, const Draft& draft) {
  for (const auto& [owner, edit] : draft.attribute_edits) {
    const bool is_new = owner != store_id && !draft.edits.at(owner).base;
    Attributes attrs = is_new ? Attributes() : find_attributes(revision.update.transaction, owner, revision.generation);
    apply_changes(attrs, edit.changes);
    check_attribute_bytes(size_of(attrs));
    is_new ? revision.add_attrs(owner, std::move(attrs)) : revision.put_attrs(owner, std::move(attrs));
    if (owner == store_id) revision.log("attrs", {});
  }
}

}  // namespace

std::uint64_t index_bytes_of(const Draft& draft) {
  constexpr std::uint64_t bytes_per_tensor = 4096;
  constexpr std::uint64_t bytes_per_chunk = 64;
  // Pages may be half empty, and the version that an entry replaces is queued under its key.
  constexpr std::uint64_t overhead = 4;
  std::uint64_t bytes = 0;
  for (const auto& [id, edit] : draft.edits) {
    bytes += bytes_per_tensor;
    if (!edit.chunks.empty()) bytes += edit.chunks.size() * (bytes_per_chunk + edit.chunks.rbegin()->first.size());
  }
  for (const auto& [owner, edit] : draft.attribute_edits) {
    for (const auto& [key, value] : edit.changes)
      bytes += sizeof(std::uint64_t) + key.size() + (value ? value->size() : 0);
  }
  return overhead * bytes;
}

void commit_removal_of_abandoned(Context& context) {
  Update update(context.engine(), context.patience);
  Revision revision(update);
  if (!remove_abandoned_tensors(revision)) return;
  static_cast<void>(revision.finish());
  update.commit();
}

Committed publish_draft(Update& update, const Draft& draft) {
  // First, so that it sees the tags as readers could have, and frees nothing that the newest generation sees.
  const Reclaimed reclaimed = reclaim(update, reclaim_budget(draft));

  Revision revision(update);
  remove_abandoned_tensors(revision);
  publish_tensors(revision, draft);
  publish_attributes(revision, draft);
  if (draft.restored_tag) {
    restore(revision, find_tag(update.transaction, *draft.restored_tag), draft.restore_options);
    revision.log("restore", *draft.restored_tag);
  }
  if (draft.removed_tag) {
    revision.remove_tag(*draft.removed_tag);
    revision.log("untag", *draft.removed_tag);
  }
  if (draft.new_tag) {
    revision.add_tag(*draft.new_tag);
    revision.log("tag", *draft.new_tag);
  }
  Committed committed = revision.finish();
  committed.turnover_bytes = draft.segments.bytes_written() + reclaimed.bytes;
  return committed;
}

}  // namespace tstore
