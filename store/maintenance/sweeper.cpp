#include "store/maintenance/sweeper.hpp"

#include "mmap/base/log.hpp"
#include "mmap/paging.hpp"
#include "store/mapped/mapped_file.hpp"

namespace tstore {
namespace {

/// Whether a file that the index needs has bytes past its committed end.
bool has_tail(const index::Transaction& transaction, Generation newest, DataFile kind, Id id, const FileStatus& file) {
  if (kind == DataFile::segment) return file.size > next_page(find_segment(transaction, id)->end);
  const DescriptorPointer tensor = find_descriptor(transaction, id, newest);
  return tensor && !tensor->constant && !file.marked_read_only && file.size > mapped_header_bytes + tensor->nbytes();
}

/// The files that may hold garbage. Finding them takes long in a large store, so no lock is held.
std::vector<std::pair<DataFile, Id>> find_suspects(Engine& engine) {
  std::vector<std::pair<DataFile, Id>> suspects;
  for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
    for (const Id id : engine.folder.list(kind)) {
      const auto file = status_of(engine.folder.file(kind, id));
      const IndexRead read(engine);
      if (file && (!is_needed(read.transaction, kind, id) ||
                   has_tail(read.transaction, read.header.generation, kind, id, *file)))
        suspects.emplace_back(kind, id);
    }
  }
  return suspects;
}

void free_uncommitted_rows(const Update& update, Context& context, Id id) {
  const DescriptorPointer tensor = find_descriptor(update.transaction, id, update.header.generation);
  const MappedFile file(context, *tensor);
  if (const Lock lock = update.engine.locks->try_lock(lock_byte::length(id), LockKind::exclusive)) {
    file.trim(file.open(File::Access::write));
  }
}

void free_uncommitted_records(const Update& update, Id id) {
  const Path path = update.engine.folder.file(DataFile::segment, id);
  const std::uint64_t end = next_page(find_segment(update.transaction, id)->end);
  if (const Lock lock = update.engine.locks->try_lock(lock_byte::owner(id), LockKind::exclusive)) {
    const File file(path, File::Access::write);
    file.punch({end, next_page(file.status().size) - end});
  }
}

}  // namespace

void sweep(Context& context) {
  Engine& engine = context.engine();
  settle(engine);
  const auto files = find_suspects(engine);
  // A writer keeps its lock until it has committed, and cannot commit during this. So unlocked and unknown is garbage.
  const Update update(engine);
  engine.database.trim();
  if (engine.locks->is_locked(lock_byte::backup)) return;
  bool index_synced = false;
  for (const auto& [kind, id] : files) {
    if (is_needed(update.transaction, kind, id)) {
      const FileStatus file = status_of(engine.folder.file(kind, id)).value_or(FileStatus{});
      if (!has_tail(update.transaction, update.header.generation, kind, id, file)) continue;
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
