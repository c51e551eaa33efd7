#include "store/maintenance/sweeper.hpp"

#include "mmap/base/log.hpp"
#include "store/chunked/segment_writer.hpp"
#include "store/mapped/mapped_file.hpp"

namespace tstore {
namespace {

void free_uncommitted_rows(const Update& update, Context& context, Id id) {
  const DescriptorPointer tensor = find_descriptor(update.transaction, id, update.header.generation);
  if (!tensor || tensor->constant) return;
  const MappedFile file(context, *tensor);
  const FileStatus status = status_of(file.path()).value_or(FileStatus{});
  if (status.size <= mapped_header_bytes + tensor->nbytes() || status.marked_read_only) return;
  if (const Lock lock = update.engine.locks->try_lock(lock_byte::length(id), LockKind::exclusive)) {
    file.trim(file.open(File::Access::write));
  }
}

void free_uncommitted_records(const Update& update, Id id) {
  const Path path = update.engine.folder.file(DataFile::segment, id);
  const std::uint64_t end = next_page(find_segment(update.transaction, id)->end);
  if (status_of(path).value_or(FileStatus{}).size <= end) return;
  if (const Lock lock = update.engine.locks->try_lock(lock_byte::owner(id), LockKind::exclusive)) {
    const File file(path, File::Access::write);
    file.punch({end, next_page(file.status().size) - end});
  }
}

}  // namespace

void sweep(Context& context) {
  Engine& engine = context.engine();
  std::vector<std::pair<DataFile, Id>> files;
  for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
    for (const Id id : engine.folder.list(kind)) files.emplace_back(kind, id);
  }
  // A writer keeps its lock until it has committed, and cannot commit during this. So unlocked and unknown is garbage.
  const Update update(engine);
  engine.database.trim();
  if (engine.locks->is_locked(lock_byte::backup)) return;
  bool index_synced = false;
  for (const auto& [kind, id] : files) {
    if (is_needed(update.transaction, kind, id)) {
      kind == DataFile::segment ? free_uncommitted_records(update, id) : free_uncommitted_rows(update, context, id);
    } else if (!engine.locks->is_locked(lock_byte::owner(id))) {
      // The commit that gave the file up may have been killed before it was durable.
      if (engine.format.sync && !std::exchange(index_synced, true)) engine.database.sync();
      log(LogLevel::info, "removing '{}', which no commit uses", engine.folder.file(kind, id).native());
      engine.maps.forget(id);
      remove_file(engine.folder.file(kind, id));
    }
  }
}

}  // namespace tstore
