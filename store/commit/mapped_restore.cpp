#include "store/commit/mapped_restore.hpp"

#include "mmap/base/text.hpp"
#include "mmap/permissions.hpp"
#include "store/commit/committer.hpp"
#include "store/mapped/mapped_copy.hpp"

namespace tstore {
namespace {

using Way = Restoring::Elements::Way;

std::vector<DescriptorPointer> copies_at(Connection& connection, Generation tagged) {
  std::vector<DescriptorPointer> copies;
  GenerationReader reader(connection, tagged, GenerationReader::Kind::tag);
  for_each_visible(IndexRead(connection.store(), tagged).transaction, index::Table::copies, {}, tagged,
                   [&](const index::Version& version) {
                     // The entries under the IDs of files lead to no tensor.
                     if (auto copy = reader.descriptor(index::leading_number(version.key)))
                       copies.push_back(std::move(copy));
                   });
  return copies;
}

bool has_whole_file(Connection& connection, const Descriptor& tensor) try {
  static_cast<void>(MappedFile(connection, tensor).open_whole());
  return true;
} catch (const Corrupt&) {
  return false;
} catch (const NotFound&) {
  return false;
}

Restoring::Elements prepare_elements(Draft& draft, const Descriptor& copy, const DescriptorPointer& now) {
  Connection& connection = draft.connection;
  const bool syncs = draft.store().format.sync;
  const MappedFile kept(connection, copy);
  Descriptor restored = copy;
  restored.copy_file = 0;
  restored.constant = now && now->constant;
  if (!restored.constant) restored.content_checksum = 0;
  if (restored.constant && now->content_checksum == copy.content_checksum && has_same_elements(connection, copy, *now))
    return {Way::unchanged, copy, restored};

  if (now && !now->constant && has_whole_file(connection, *now)) {
    kept.verify_checksum();
    // The index must never give a shape that the file lacks the space for.
    if (copy.nbytes() > now->nbytes()) {
      const MappedFile grown(connection, restored);
      grown.grow_from(now->nbytes());
      if (syncs) grown.open(File::Access::write).sync();
    }
    return {Way::in_place, copy, restored};
  }

  // An ID is never used twice, since another process may still have the old file mapped under it.
  restored.id = draft.add_file();
  const MappedFile fresh(connection, restored);
  fresh.create();
  const File to = fresh.open(File::Access::write);
  kept.verify_checksum(
      copy_file_elements(kept.open_whole(), to, copy.nbytes(), [&](std::uint64_t) { connection.check_interrupt(); }));
  if (restored.constant) mark_read_only(to.path(), true);
  if (syncs) to.sync();
  return {Way::new_file, copy, restored};
}

}  // namespace

void prepare_restore(Draft& draft, std::string_view tag, const RestoreOptions& options) {
  Restoring& restoring =
      draft.restoring.emplace(Restoring{std::string(tag), Pin::tagged(draft.store(), tag), options.mapped});
  if (options.mapped == Mapped::skip) return;
  const std::vector<DescriptorPointer> copies = copies_at(draft.connection, restoring.pin.generation);
  for (const DescriptorPointer& copy : copies) {
    if (draft.descriptor(copy->id)) draft.length_locks.acquire(draft.connection, *copy);
  }
  // Only now do the shapes stay as they are.
  rebase(draft);
  for (const DescriptorPointer& copy : copies) {
    const DescriptorPointer now = draft.descriptor(copy->id);
    try {
      if (!now || now->persistent) restoring.elements.emplace(copy->id, prepare_elements(draft, *copy, now));
    } catch (Corrupt& error) {
      error.add_context(fmt::format("the tag's copy of {} is damaged", quote(copy->name)));
      throw;
    }
  }
  if (!copies.empty() && draft.store().format.sync) sync_folder(draft.store().folder.subfolder(DataFile::mapped));
}

void restore_in_place(const Draft& draft) {
  for (const auto& [id, elements] : draft.restoring->elements) {
    if (elements.way != Way::in_place) continue;
    try {
      const MappedFile restored(draft.connection, elements.restored);
      const File to = restored.open(File::Access::write);
      copy_file_elements(MappedFile(draft.connection, elements.copy).open_whole(), to, elements.copy.nbytes(),
                         [](std::uint64_t) {});
      restored.write_header(to);
      restored.trim(to);
      if (draft.store().format.sync) to.sync();
    } catch (const NotFound&) {  // NOLINT(bugprone-empty-catch): a later commit deleted it.
    } catch (Error& error) {
      error.add_context(
          fmt::format("the elements of {} are back only in part, so restore again", quote(elements.copy.name)));
      throw;
    }
  }
}

}  // namespace tstore
