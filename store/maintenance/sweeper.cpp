// A sweep:
//
// 1. With no lock, list the files that the index does not need, or that are longer than it says.
// 2. Under the commit lock, check that the index adds up, and sync it.
// 3. Look at each listed file again, and remove it or free its tail, unless a writer has it or a backup is under way.
#include "store/maintenance/sweeper.hpp"

#include "mmap/base/log.hpp"
#include "mmap/paging.hpp"
#include "store/generations/audit.hpp"
#include "store/generations/index_write.hpp"
#include "store/mapped/mapped_file.hpp"

namespace tstore {
namespace {

using Files = std::vector<std::pair<DataFile, Id>>;

constexpr std::size_t few_files = 64;

/// A file whose entries cannot be understood is left alone.
bool is_suspect(const index::Transaction& transaction, DataFile kind, Id id, const FileStatus& file) try {
  return !is_needed(transaction, kind, id) || has_tail(transaction, kind, id, file);
} catch (const Error& error) {
  log(LogLevel::warn, "{}", error.what());
  return false;
}

/// The files that may hold garbage. Finding them takes long in a large store, so no lock is held.
Files find_suspects(Connection& connection) {
  SharedStore& store = connection.store();
  Files suspects;
  for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
    std::size_t seen = 0;
    for (const Id id : store.folder.list(kind)) {
      if (++seen % few_files == 0) connection.check_interrupt();
      const auto file = status_of(store.folder.file(kind, id));
      if (file && is_suspect(IndexRead(store).transaction, kind, id, *file)) suspects.emplace_back(kind, id);
    }
  }
  return suspects;
}

/// These two expect the commit lock, and so only try for the other.
void free_uncommitted_rows(const IndexWrite& write, Connection& connection, Id id) {
  const DescriptorPointer tensor = find_descriptor(write.transaction, id, write.header.generation);
  const MappedFile file(connection, *tensor);
  if (const Lock lock = write.store.locks->try_lock(lock_byte::length(id), LockKind::exclusive)) {
    file.trim(file.open(File::Access::write));
  }
}

void free_uncommitted_records(const IndexWrite& write, Id id) {
  const Path path = write.store.folder.file(DataFile::segment, id);
  const std::uint64_t end = next_page(find_segment(write.transaction, id)->end);
  if (const Lock lock = write.store.locks->try_lock(lock_byte::owner(id), LockKind::exclusive)) {
    const File file(path, File::Access::write);
    file.punch({end, next_page(file.status().size) - end});
  }
}

void audit_before_sweep(const IndexWrite& write, const Files& files) {
  for (const auto& [kind, id] : files) audit_file(write.store.folder, kind, id, write.header);
  audit_segments(write.transaction, write.header);
  write.transaction.check_count(index::Table::tensors);
}

/// Expects the commit lock. A writer keeps its file locked until it has committed, and cannot commit during this, so
/// what is both unlocked and unknown is garbage.
void sweep_file(const IndexWrite& write, Connection& connection, DataFile kind, Id id) {
  SharedStore& store = write.store;
  const Path path = store.folder.file(kind, id);
  if (is_needed(write.transaction, kind, id)) {
    if (!has_tail(write.transaction, kind, id, status_of(path).value_or(FileStatus{}))) return;
    kind == DataFile::segment ? free_uncommitted_records(write, id) : free_uncommitted_rows(write, connection, id);
  } else if (!store.locks->is_locked(lock_byte::owner(id))) {
    log(LogLevel::info, "removing '{}', which no commit uses", path.native());
    store.maps.forget(id);
    remove_file(path);
  }
}

void sweep_all(Connection& connection) {
  SharedStore& store = connection.store();
  const Files files = find_suspects(connection);
  const IndexWrite write(store, connection.patience);
  if (!files.empty()) {
    audit_before_sweep(write, files);
    // The commit that gave a file up may have been killed before it was durable, and so may the undoing of a failed
    // one.
    if (store.format.sync) {
      store.database.sync();
      store.database.sync_journal();
    }
  }
  store.database.trim();
  if (store.locks->is_locked(lock_byte::backup)) return store.marks.leave_for_sweep();
  for (const auto& [kind, id] : files) sweep_file(write, connection, kind, id);
}

bool has_few_files(const Folder& folder) {
  return std::ranges::all_of(std::array{DataFile::segment, DataFile::mapped}, [&](DataFile kind) {
    return list_folder(folder.subfolder(kind), few_files).size() < few_files;
  });
}

}  // namespace

bool has_tail(const index::Transaction& transaction, DataFile kind, Id id, const FileStatus& file) {
  if (kind == DataFile::segment) {
    const auto segment = find_segment(transaction, id);
    return segment && file.size > next_page(segment->end);
  }
  const DescriptorPointer tensor = find_descriptor(transaction, id, index::now);
  return tensor && !tensor->constant && !file.marked_read_only && file.size > mapped_header_bytes + tensor->nbytes();
}

void sweep(Connection& connection) try { sweep_all(connection); } catch (...) {
  connection.store().marks.leave_for_sweep();
  throw;
}

void sweep_if_needed(Connection& connection) {
  SharedStore& store = connection.store();
  if (store.marks.take_sweep() || has_few_files(store.folder)) sweep(connection);
}

}  // namespace tstore
