#include "store/commit/mapped_sync.hpp"

#include "mmap/base/log.hpp"
#include "mmap/permissions.hpp"
#include "store/mapped/mapped_file.hpp"

namespace tstore {
namespace {

bool writes_mapped_file(const TensorEdit& edit) {
  return edit.current->mapped() && !edit.did(Action::remove) &&
         (!edit.base || edit.changed_shape() || edit.did(Action::flush) || edit.did(Action::freeze));
}

/// Writers stay out while the result is open.
File lock_and_checksum(const MappedFile& mapped, TensorEdit& edit) {
  File file = mapped.lock_for_freezing();
  edit.change([&](Descriptor& changed) { changed.content_checksum = mapped.content_checksum(); });
  mapped.trim(file);
  return file;
}

void sync(const Draft& draft, const TensorEdit& edit, const File& file) {
  try {
    file.sync();
    if (edit.did(Action::flush) || edit.did(Action::freeze)) draft.store().maps.sync_if_mapped(edit.current->id);
  } catch (IoError& error) {
    // Linux reports the loss once, and no longer counts those pages as unwritten.
    if (edit.base) error.add_context("all stored since the last flush may be lost, and must be stored again");
    throw;
  }
}

}  // namespace

void seal_new_file(Draft& draft, TensorEdit& edit) {
  const DescriptorPointer tensor = edit.current;
  const MappedFile mapped(draft.connection, *tensor);
  const File file = lock_and_checksum(mapped, edit);
  mapped.write_header(file);
  mark_read_only(file.path(), true);
  if (draft.store().format.sync) file.start_sync({0, mapped_header_bytes + tensor->nbytes()});
  edit.change([](Descriptor& changed) { changed.is_sealed = true; });
}

std::vector<File> sync_mapped_files(Draft& draft) {
  // All are on their way to the disk before any is waited for.
  for (auto& [id, edit] : draft.edits) {
    if (writes_mapped_file(edit) && !edit.base && edit.current->constant && !edit.current->is_sealed)
      seal_new_file(draft, edit);
  }
  std::vector<File> frozen;
  bool created = false;
  for (auto& [id, edit] : draft.edits) {
    if (!writes_mapped_file(edit) || (edit.base && edit.base->constant)) continue;
    const DescriptorPointer tensor = edit.current;
    const MappedFile mapped(draft.connection, *tensor);
    const bool freezes = tensor->constant && edit.base;
    if (!tensor->constant) static_cast<void>(WritePermit(draft.connection, *tensor));
    File file = freezes ? lock_and_checksum(mapped, edit)
                        : mapped.open(tensor->constant ? File::Access::read : File::Access::write);
    // The header never shows a shape before it is committed, unless the file itself is not.
    if (edit.base ? freezes && !edit.changed_shape() : !tensor->constant) mapped.write_header(file);
    if (draft.store().format.sync) sync(draft, edit, file);
    if (freezes) frozen.push_back(std::move(file));
    created |= !edit.base;
  }
  if (created && draft.store().format.sync) sync_folder(draft.store().folder.subfolder(DataFile::mapped));
  return frozen;
}

void show_mapped_files(const Draft& draft) {
  for (const auto& [id, edit] : draft.edits) {
    if (!writes_mapped_file(edit) || !edit.base) continue;
    try {
      const MappedFile mapped(draft.connection, *edit.current);
      if (edit.changed_shape()) mapped.write_header(mapped.open(File::Access::write));
      if (edit.did(Action::freeze)) mark_read_only(mapped.path(), true);
    } catch (const Error& error) {
      log(LogLevel::warn, "{}", error.what());  // The commit stands, and tstore itself goes by the index.
    }
  }
}

}  // namespace tstore
