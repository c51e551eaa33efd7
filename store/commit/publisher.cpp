#include "store/commit/publisher.hpp"

#include "mmap/base/log.hpp"
#include "store/commit/restore.hpp"
#include "store/maintenance/reclaimer.hpp"
#include "store/schema/ragged_parts.hpp"

namespace tstore {
namespace {

constexpr std::array<std::string_view, action_count> action_names{
    "create", "append", "resize", "write", "rename", "dims", "attrs", "flush", "freeze", "persist", "delete"};

constexpr std::size_t chunks_per_interrupt_check = 1024;

/// Each commit frees several times what it retires, so a backlog shrinks while no commit does unbounded work.
std::size_t reclaim_budget(const Draft& draft) {
  std::size_t versions = 256;
  for (const auto& [id, edit] : draft.edits) versions += 3 + edit.chunks.size();
  for (const auto& [owner, edit] : draft.attribute_edits) versions += edit.changes.size();
  return 4 * (versions + 2 * draft.tag_copies.size());
}

/// Null for one that cannot be read, which then stays, so that it fails no other's commit.
DescriptorPointer find_abandoned(const GenerationWriter& writer, Id id) try {
  DescriptorPointer tensor = writer.find(id);
  if (tensor) writer.check_removable(*tensor);
  return tensor;
} catch (const Error& error) {
  log(LogLevel::warn, "cannot remove tensor {}, which has lost its holder: {}", id, error.what());
  return nullptr;
}

/// Returns whether there were any. A draft holds the tensors that it changes.
bool remove_abandoned_tensors(GenerationWriter& writer) {
  std::vector<Id> abandoned;
  try {
    writer.write.transaction.scan(index::Table::transient, {}, [&](const index::Entry& entry) {
      const Id id = index::leading_number(entry.key);
      if (!writer.write.store.locks->is_locked(lock_byte::owner(id))) abandoned.push_back(id);
      return true;
    });
  } catch (const Corrupt& error) {
    log(LogLevel::warn, "{}", error.what());
  }
  bool removed = false;
  for (const Id id : abandoned) {
    if (const DescriptorPointer tensor = find_abandoned(writer, id)) {
      writer.remove(*tensor);
      writer.log(action_names.back(), tensor->name);
      removed = true;
    }
  }
  return removed;
}

DescriptorPointer committed_version(const GenerationWriter& writer, const TensorEdit& edit) {
  DescriptorPointer tensor = writer.find(edit.base->id);
  if (!tensor) fail<Conflict>("the last holder of '{}' left during this transaction; run it again", edit.base->name);
  return tensor;
}

bool rebinds_name(const TensorEdit& edit) {
  return !edit.base || edit.did(Action::rename) || edit.did(Action::persist);
}

void publish_tail(GenerationWriter& writer, const TensorEdit& edit, Descriptor& tensor) {
  if (tensor.tail && edit.chunks.contains(tensor.tail_chunk())) {
    writer.retire_tail(tensor.id);
    tensor.tail = {};
  }
  if (edit.tail_rows.empty()) return;
  writer.add_to_tail(tensor.id, edit.base->shape[0], edit.tail_rows);
  tensor.tail.rows += tensor.shape[0] - edit.base->shape[0];
  ++tensor.tail.appends;
}

std::optional<Box> written_cells(const TensorEdit& edit) {
  if (!edit.written || !edit.current->is_ragged()) return edit.written;
  return Box{shape_of_cells(edit.written->origin), shape_of_cells(edit.written->shape)};
}

void publish_tensor(GenerationWriter& writer, const TensorEdit& edit) {
  Descriptor tensor = edit.base ? edit.applied_to(*committed_version(writer, edit)) : *edit.current;
  if (edit.shrunk) tensor.reset = writer.generation;
  std::size_t published = 0;
  for (const auto& [key, chunk] : edit.chunks) {
    if (published++ % chunks_per_interrupt_check == 0) writer.write.check_interrupt();
    if (chunk.address) writer.write.add_live(chunk.address);
    tensor.stored_bytes += chunk.address.size;
    if (edit.base) {
      tensor.stored_bytes -= writer.put_chunk(key, chunk.address);
    } else if (chunk.address) {
      writer.add_chunk(key, chunk.address);
    }
  }
  publish_tail(writer, edit, tensor);
  if (rebinds_name(edit)) writer.bind_name(tensor);
  edit.base ? writer.put_descriptor(tensor) : writer.add_descriptor(tensor);

  for (std::size_t action = 0; action < action_count; ++action) {
    if (!edit.actions[action]) continue;
    const bool writes = static_cast<Action>(action) == Action::write || static_cast<Action>(action) == Action::append;
    writer.log(action_names[action], tensor.name, writes ? written_cells(edit) : std::nullopt);
    if (!edit.base) break;  // "create" says it all.
  }
}

void publish_tensors(GenerationWriter& writer, const Draft& draft) {
  const bool follows_its_base = writer.generation == draft.generation() + 1;
  for (const auto& [id, edit] : draft.edits) {
    writer.write.check_interrupt();
    if (!edit.base) continue;
    if (edit.did(Action::remove)) {
      writer.remove(*(follows_its_base && edit.base->persistent ? edit.base : committed_version(writer, edit)));
      writer.log(action_names.back(), edit.base->name);
    } else if (rebinds_name(edit)) {
      writer.free_name(*committed_version(writer, edit));
    }
  }
  for (const auto& [id, edit] : draft.edits) {
    if (!edit.did(Action::remove)) publish_tensor(writer, edit);
  }
}

void publish_tags(GenerationWriter& writer, const Draft& draft) {
  for (const std::string& name : draft.removed_tags) {
    writer.remove_tag(name);
    writer.log("untag", name);
  }
  for (const auto& [name, options, at] : draft.new_tags) {
    const bool is_taken = look_for_tag(writer.write.transaction, name).has_value();
    if (is_taken && options.exist_ok) continue;
    if (is_taken && options.overwrite) writer.remove_tag(name);
    writer.add_tag(name, at ? at->generation : writer.generation);
    writer.log("tag", name);
  }
  for (const auto& [tensor, copy] : draft.tag_copies) writer.add_copy(tensor, copy.record);
}

void publish_attributes(GenerationWriter& writer, const Draft& draft) {
  for (const auto& [owner, edit] : draft.attribute_edits) {
    const bool is_new = owner != store_id && !draft.edits.at(owner).base;
    is_new ? writer.add_attrs(owner, edit.changes) : writer.change_attrs(owner, edit.changes);
    if (owner == store_id) writer.log("attrs", {});
  }
}

}  // namespace

std::uint64_t index_bytes_of(const Draft& draft) {
  constexpr std::uint64_t bytes_per_tensor = 4096;
  constexpr std::uint64_t bytes_per_chunk = 64;
  // Pages may be half empty, and the version that an entry replaces is queued under its key.
  constexpr std::uint64_t overhead = 4;
  std::uint64_t bytes = draft.tag_copies.size() * bytes_per_tensor;
  for (const auto& [id, edit] : draft.edits) {
    const Tail& tail = edit.current->tail;
    bytes += bytes_per_tensor + edit.tail_rows.size();
    if (tail) bytes += tail.rows * edit.current->chunk_row_bytes() + tail.appends * bytes_per_chunk;
    if (!edit.chunks.empty()) bytes += edit.chunks.size() * (bytes_per_chunk + edit.chunks.rbegin()->first.size());
  }
  for (const auto& [owner, edit] : draft.attribute_edits) {
    for (const auto& [key, value] : edit.changes)
      bytes += 2 * (bytes_per_chunk + key.size()) + (value ? value->size() : 0);
  }
  return overhead * bytes;
}

void commit_removal_of_abandoned(Connection& connection) {
  IndexWrite write(connection.store(), connection.patience);
  GenerationWriter writer(write);
  if (!remove_abandoned_tensors(writer)) return;
  static_cast<void>(writer.finish());
  write.commit();
}

CommitSummary publish_draft(IndexWrite& write, const Draft& draft, Reclaiming reclaiming) {
  // First, so that it sees the tags as readers could have, and frees nothing that the newest generation sees.
  const Reclaimed reclaimed = reclaiming == Reclaiming::first ? reclaim(write, reclaim_budget(draft)) : Reclaimed{};

  GenerationWriter writer(write);
  remove_abandoned_tensors(writer);
  publish_tensors(writer, draft);
  publish_attributes(writer, draft);
  if (draft.restoring) {
    restore(writer, *draft.restoring);
    writer.log("restore", draft.restoring->tag);
  }
  publish_tags(writer, draft);
  CommitSummary summary = writer.finish(draft.message);
  summary.turnover_bytes = draft.segments.bytes_written() + reclaimed.bytes;
  return summary;
}

}  // namespace tstore
