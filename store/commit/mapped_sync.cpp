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

std::vector<File> sync_mapped_files(Draft& draft) {
  std::vector<File> frozen;
  bool created = false;
  for (auto& [id, edit] : draft.edits) {
    if (!writes_mapped_file(edit)) continue;
    const DescriptorPointer tensor = edit.current;
    const MappedFile mapped(draft.connection, *tensor);
    const bool freezes = tensor->constant && (!edit.base || !edit.base->constant);
    if (tensor->constant && !freezes) continue;
    if (!freezes) static_cast<void>(WritePermit(draft.connection, *tensor));
    File file = freezes ? mapped.lock_for_freezing() : mapped.open(File::Access::write);
    if (freezes) edit.change([&](Descriptor& changed) { changed.content_checksum = mapped.content_checksum(); });
    if (freezes) mapped.trim(file);
    // The header never shows a shape before it is committed, unless the file itself is not.
    if (!edit.base || (freezes && !edit.changed_shape())) mapped.write_header(file);
    if (freezes && !edit.base) mark_read_only(file.path(), true);
    if (draft.store().format.sync) sync(draft, edit, file);
    if (freezes && edit.base) frozen.push_back(std::move(file));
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
