#include "store/commit/tag_copies.hpp"

#include "mmap/permissions.hpp"
#include "store/mapped/mapped_copy.hpp"

namespace tstore {
namespace {

std::optional<TagCopy> share_last_copy(Draft& draft, const DescriptorPointer& tensor) try {
  std::optional<Generation> tagged;
  IndexRead(draft.store())
      .transaction.scan(index::Table::copies, index::number_key(tensor->id), [&](const index::Entry& entry) {
        tagged = index::Version(entry).birth;
        return false;
      });
  if (!tagged) return std::nullopt;
  Pin pin = Pin::at(draft.store(), *tagged);
  // Without a tag, it may be in the middle of being reclaimed, by a writer that looked for pins before there was ours.
  if (!is_tagged(IndexRead(draft.store()).transaction, *tagged)) return std::nullopt;
  const DescriptorPointer last =
      GenerationReader(draft.connection, *tagged, GenerationReader::Kind::tag).descriptor(tensor->id);
  if (!last || last->copy_file == 0 || !has_same_elements(draft.connection, *last, *tensor)) return std::nullopt;
  return TagCopy{{last->copy_file, last->content_checksum}, tensor, std::move(pin.lock)};
} catch (const Expired&) {
  return std::nullopt;
}

TagCopy make_copy(Draft& draft, const DescriptorPointer& tensor) {
  const MappedFile original(draft.connection, *tensor);
  const File from = original.open_whole();
  index::Copy record{draft.add_file()};
  const File to = draft.store().folder.create_file(DataFile::mapped, record.file);
  restrict_like(to.path(), from.path());
  original.write_header(to);
  record.content_checksum =
      copy_file_elements(from, to, tensor->nbytes(), [&](std::uint64_t) { draft.connection.check_interrupt(); });
  mark_read_only(to.path(), true);
  if (draft.store().format.sync) to.sync();
  return {record, tensor};
}

}  // namespace

void stop_growth_of_copied(Draft& draft) {
  for (const auto& [id, copy] : draft.tag_copies) {
    const DescriptorPointer tensor = draft.descriptor(id);
    if (tensor && tensor->shape != copy.original->shape) draft.length_locks.acquire(draft.connection, *tensor);
  }
}

void copy_for_tag(Draft& draft) {
  SharedStore& store = draft.store();
  std::map<Id, TagCopy> outdated = std::exchange(draft.tag_copies, {});
  bool has_new_files = false;
  // Unlike the index, the folder lists mapped tensors without all the others.
  for (const Id id : store.folder.list(DataFile::mapped)) {
    const DescriptorPointer tensor = draft.descriptor(id);
    if (!tensor || tensor->versioned() || !tensor->persistent) continue;
    const auto earlier = outdated.find(id);
    if (earlier != outdated.end() && earlier->second.original->generation == tensor->generation) {
      draft.tag_copies.insert(outdated.extract(earlier));
      continue;
    }
    try {
      auto shared = share_last_copy(draft, tensor);
      has_new_files |= !shared;
      draft.tag_copies.emplace(id, shared ? std::move(*shared) : make_copy(draft, tensor));
    } catch (const NotFound&) {  // NOLINT(bugprone-empty-catch): a later commit deleted it, which the draft will see.
    }
  }
  for (const auto& [id, copy] : outdated) draft.discard_file(copy.record.file);
  if (has_new_files && store.format.sync) sync_folder(store.folder.subfolder(DataFile::mapped));
}

}  // namespace tstore
