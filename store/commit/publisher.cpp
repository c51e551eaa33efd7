#include "store/commit/publisher.hpp"

#include "store/commit/restore.hpp"
#include "store/maintenance/reclaimer.hpp"

namespace tstore {
namespace {

constexpr std::array<std::string_view, action_count> action_names{"create", "append", "resize", "write",   "rename",
                                                                  "attrs",  "flush",  "freeze", "persist", "delete"};

/// Each commit frees several times what it retires, so a backlog shrinks while no commit does unbounded work.
std::size_t reclaim_budget(const Draft& draft) {
  std::size_t versions = 256;
  for (const auto& [id, edit] : draft.edits) versions += 3 + edit.chunks.size();
  return 4 * versions;
}

/// Returns whether there were any. A draft holds the tensors that it changes.
bool remove_abandoned_tensors(Revision& revision) {
  std::vector<Id> abandoned;
  revision.update.transaction.scan(index::Table::scratch, {}, [&](const index::Entry& entry) {
    const Id id = index::leading_number(entry.key);
    if (!revision.update.engine.locks->is_locked(lock_byte::owner(id))) abandoned.push_back(id);
    return true;
  });
  for (const Id id : abandoned) {
    const DescriptorPointer tensor = revision.find(id);
    revision.remove(*tensor);
    revision.log(action_names.back(), tensor->name);
  }
  return !abandoned.empty();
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
  for (const auto& [key, chunk] : edit.chunks) {
    if (chunk.address) revision.update.add_live(chunk.address);
    tensor.stored_bytes += chunk.address.size;
    if (edit.base) {
      tensor.stored_bytes -= revision.put_chunk(key, chunk.address);
    } else if (chunk.address) {
      revision.add_chunk(key, chunk.address);
    }
  }
  if (rebinds_name(edit)) revision.bind_name(tensor);
  revision.put_descriptor(tensor);

  for (std::size_t action = 0; action < action_count; ++action) {
    if (!edit.actions[action]) continue;
    revision.log(action_names[action], tensor.name);
    if (!edit.base) break;  // "create" says it all.
  }
}

void publish_tensors(Revision& revision, const Draft& draft) {
  for (const auto& [id, edit] : draft.edits) {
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
    Attributes attrs = find_attributes(revision.update.transaction, owner, revision.generation);
    apply_changes(attrs, edit.changes);
    check_attribute_bytes(size_of(attrs));
    revision.put_attrs(owner, std::move(attrs));
    if (owner == store_id) revision.log("attrs", {});
  }
}

}  // namespace

void commit_removal_of_abandoned(Engine& engine) {
  Update update(engine);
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
    restore(revision, find_tag(update.transaction, *draft.restored_tag), draft.restore_options, draft.context);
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
