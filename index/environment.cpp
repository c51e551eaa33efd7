#include "index/environment.hpp"

#include <fcntl.h>
#include <lmdb.h>

#include "mmap/paging.hpp"
#include "mmap/permissions.hpp"

static_assert(MDB_VERSION_MAJOR == 0, "tstore needs LMDB 0.9, whose file layout is part of its format; install that");

namespace tstore::index {

void check_lmdb(int status, std::string_view action, const Path& index) {
  if (status == MDB_SUCCESS) return;
  if (status > 0) fail_system(status, action, index.native());
  const auto message = fmt::format("cannot {} '{}': {}", action, index.native(), mdb_strerror(status));
  switch (status) {
    case MDB_MAP_FULL: throw NoSpace(message + "; commit less at once, or raise `ulimit -v`");
    case MDB_TXN_FULL: throw NoSpace(message);
    case MDB_PANIC: throw IoError(message);
    default: throw Corrupt(message);
  }
}

Environment::Environment(const Path& index, std::uint64_t map_bytes, bool sync)
    : map_bytes(map_bytes), environment_(nullptr, mdb_env_close) {
  const auto check = [&](int status) { check_lmdb(status, "open", index); };
  const bool creates = !status_of(index);
  if (creates) static_cast<void>(File(index, File::Access::create_new));
  // Opening stores to the first page through a mapping, which on a full disk would raise SIGBUS.
  if (status_of(lock_file_of(index)).value_or(FileStatus{}).disk_bytes == 0)
    open_or_create_like(lock_file_of(index), index).allocate({0, page_bytes});

  MDB_env* created = nullptr;
  check(mdb_env_create(&created));
  environment_.reset(created);
  check(mdb_env_set_mapsize(get(), map_bytes));
  check(mdb_env_set_maxdbs(get(), table_count));
  check(mdb_env_open(get(), index.c_str(), MDB_NOSUBDIR | MDB_NOTLS | (sync ? 0 : MDB_NOSYNC), 0666));
  int descriptor = -1;
  check(mdb_env_get_fd(get(), &descriptor));
  fcntl(descriptor, F_SETFD, FD_CLOEXEC);

  // LMDB's own lock is a POSIX one, which is lost if the program opens and closes that file, say to copy the folder.
  // The next process would then reset LMDB's mutexes under us. A lock on our own descriptor survives.
  lock_guard_.emplace(lock_file_of(index), File::Access::write, File::InChild::closed);
  if (!lock_guard_->try_lock(0, LockKind::shared))
    fail<Busy>("another program has locked '{}'", lock_guard_->path().native());

  MDB_txn* begun = nullptr;
  check(mdb_txn_begin(get(), nullptr, 0, &begun));
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> transaction(begun, mdb_txn_abort);
  for (std::size_t i = 0; i < (creates ? table_count : tables_in_format_1); ++i)
    check(mdb_dbi_open(begun, table_names[i], creates ? MDB_CREATE : 0, &tables_[i]));
  check(mdb_txn_commit(transaction.release()));  // Unless it made the tables, this writes nothing.
}

void Environment::open_late_tables(MDB_txn* transaction, const Path& index) {
  for (std::size_t i = tables_in_format_1; i < table_count && !has_late_tables_; ++i)
    check_lmdb(mdb_dbi_open(transaction, table_names[i], MDB_CREATE, &tables_[i]), "write", index);
}

}  // namespace tstore::index
