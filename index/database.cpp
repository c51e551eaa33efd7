#include "index/database.hpp"

#include <fcntl.h>
#include <lmdb.h>
#include <unistd.h>

#include <cerrno>

#include "mmap/base/checksum.hpp"
#include "mmap/base/log.hpp"
#include "mmap/paging.hpp"

static_assert(MDB_VERSION_MAJOR == 0, "the stored format includes the file layout of LMDB 0.9");

namespace tstore::index {
namespace {

// Only address space, reserved once because LMDB cannot safely grow a map that is in use. It holds 500 million chunks.
constexpr std::size_t map_bytes = std::size_t{64} << 30;
// Reserved past the last page, so that a tensor can be deleted even when the disk is full.
constexpr std::uint64_t headroom_bytes = 256 << 10;
constexpr unsigned reader_slots = 4096;
constexpr std::uint64_t two_meta_pages = 8192;
constexpr std::array<const char*, table_count> table_names{"names",    "tensors", "attrs", "chunks", "header",
                                                           "segments", "retired", "held",  "kept",   "released",
                                                           "dropped",  "scratch", "tags",  "tagged", "log"};

MDB_val to_lmdb(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }
std::string_view from_lmdb(const MDB_val& value) { return {static_cast<const char*>(value.mv_data), value.mv_size}; }

std::uint64_t entry_checksum(Table table, std::string_view key, std::string_view value) {
  return checksum(bytes_of(value), checksum(bytes_of(key), static_cast<std::uint64_t>(table)));
}

Path lock_file_of(const Path& index) { return index.native() + "-lock"; }
Path length_file_of(const Path& index) { return index.native() + "-length"; }

std::optional<std::uint64_t> read_length(const Path& index) {
  std::array<std::byte, 16> bytes{};
  const auto status = status_of(length_file_of(index));
  if (!status || status->size != bytes.size()) return std::nullopt;
  File(length_file_of(index), File::Access::read).read(0, bytes);
  if (load<std::uint64_t>(&bytes[8]) != checksum(Bytes(bytes).first(8))) return std::nullopt;
  return load<std::uint64_t>(bytes.data());
}

int descriptor_of(MDB_env* environment) {
  int descriptor = -1;
  mdb_env_get_fd(environment, &descriptor);
  return descriptor;
}

}  // namespace

Database::Database(const Path& folder, Access access, bool sync) : path_(file_in(folder)) {
  if (access != Access::create) static_cast<void>(examine(folder));
  check(mdb_env_create(&environment_), "open");
  try {
    open(access, sync);
  } catch (...) {
    mdb_env_close(environment_);
    throw;
  }
}

Database::~Database() {
  mdb_env_close(environment_);
  // A child that is just starting may still share the descriptor, and must not keep this from the next open.
  if (lock_guard_) lock_guard_->unlock(getpid());
}

void Database::open(Access access, bool sync) {
  check(mdb_env_set_mapsize(environment_, map_bytes), "open");
  check(mdb_env_set_maxreaders(environment_, reader_slots), "open");
  check(mdb_env_set_maxdbs(environment_, table_count), "open");
  unsigned flags = MDB_NOSUBDIR | MDB_NOTLS | (sync ? 0 : MDB_NOSYNC);
  if (access == Access::read_unlocked) {
    flags |= MDB_RDONLY | MDB_NOLOCK;
  } else if (status_of(lock_file_of(path_)).value_or(FileStatus{}).disk_bytes == 0) {
    // Opening stores to the first page through a mapping, which on a full disk would raise SIGBUS.
    File::open_or_create(lock_file_of(path_)).allocate({0, page_bytes});
  }
  check(mdb_env_open(environment_, path_.c_str(), flags, 0666), "open");
  fcntl(descriptor_of(environment_), F_SETFD, FD_CLOEXEC);

  if (access != Access::read_unlocked) guard_lock_file();
  if (access != Access::create) check_length();

  Transaction transaction(*this, access == Access::create ? Transaction::Kind::write : Transaction::Kind::read);
  for (std::size_t i = 0; i < table_count; ++i) {
    const unsigned create = access == Access::create ? MDB_CREATE : 0;
    check(mdb_dbi_open(transaction.transaction_, table_names[i], create, &tables_[i]), "open");
  }
  check(mdb_txn_commit(std::exchange(transaction.transaction_, nullptr)), "open");
  if (access == Access::write) take_over_reader_lock();
}

// LMDB's locks on its lock file are POSIX locks, which are all lost if the program opens and closes that file, say to
// copy the folder. The next process would then reset the reader table under us. Locks on our own descriptor survive.
void Database::guard_lock_file() {
  lock_guard_.emplace(lock_file_of(path_), File::Access::write, File::InChild::closed);
  while (!lock_guard_->lock(0, LockKind::shared)) {
  }
  // The readers' slots are mapped too.
  const FileStatus status = lock_guard_->status();
  if (status.disk_bytes < status.size) lock_guard_->allocate({0, status.size});
  forget_dead_readers();
}

// LMDB takes a reader for dead unless the byte at its process ID is locked, and locks that once, at the first read.
void Database::take_over_reader_lock() {
  static_cast<void>(File(lock_file_of(path_), File::Access::read));
  if (!lock_guard_->try_lock(getpid(), LockKind::shared)) {
    fail<Busy>("a process with the same ID, in another PID namespace, has '{}' open", path_.native());
  }
}

// Reading a cut file would raise SIGBUS. LMDB's last page is no proof of a cut, since it does not write free pages at
// the end, so writers record the file's true length beside it.
void Database::check_length() const {
  const std::uint64_t end = last_page_end();
  const std::uint64_t needed = std::min(end, read_length(path_).value_or(end));
  const std::uint64_t size = status_of(path_).value_or(FileStatus{}).size;
  if (size < needed) {
    fail<Corrupt>("the index '{}' is cut from {} to {} bytes; restore the store from a backup", path_.native(), needed,
                  size);
  }
}

std::uint64_t Database::last_page_end() const {
  MDB_envinfo info{};
  MDB_stat statistics{};
  check(mdb_env_info(environment_, &info), "examine");
  check(mdb_env_stat(environment_, &statistics), "examine");
  return (info.me_last_pgno + 1) * statistics.ms_psize;
}

void Database::trim() const {
  const File file(path_, File::Access::write);
  const std::uint64_t end = last_page_end();
  const std::uint64_t size = file.status().size;
  if (size > end + headroom_bytes) file.punch({end + headroom_bytes, size - end - headroom_bytes});
}

void Database::record_length() {
  try {
    const std::uint64_t end = last_page_end();
    if (end == recorded_end_) return;
    const File file(path_, File::Access::write);
    file.try_reserve({end, headroom_bytes});
    WireWriter record;
    record.field(file.status().size);
    record.field(checksum(record.bytes()));
    File::open_or_create(length_file_of(path_)).write(0, record.bytes());
    recorded_end_ = end;
  } catch (const Error& error) {
    log(LogLevel::warn, "{}", error.what());  // The commit stands, and a smaller recorded length is harmless.
  }
}

FileStatus Database::examine(const Path& folder) {
  const Path index = file_in(folder);
  const auto status = status_of(index);
  if (!status) fail<Corrupt>("the index '{}' is missing; restore the store from a backup", index.native());
  if (status->size < two_meta_pages) fail<Corrupt>("the index '{}' is cut to {} bytes", index.native(), status->size);
  return *status;
}

void Database::remove(const Path& folder) {
  const Path index = file_in(folder);
  for (const Path& path : {index, lock_file_of(index), length_file_of(index)}) remove_file(path);
}

void Database::sync() const { check(mdb_env_sync(environment_, 1), "sync"); }

void Database::forget_dead_readers() const { check(mdb_reader_check(environment_, nullptr), "check the readers of"); }

void Database::copy_to(const Path& folder) const {
  const File copy(file_in(folder), File::Access::create_new);
  const int status = mdb_env_copyfd2(environment_, copy.descriptor(), MDB_CP_COMPACT);
  if (status > 0) fail_system(status, "write", copy.path().native());
  check(status, "copy");
  copy.sync();
}

void Database::check(int status, std::string_view action) const {
  if (status == MDB_SUCCESS) return;
  if (status > 0) fail_system(status, action, path_.native());
  const auto message = fmt::format("cannot {} '{}': {}", action, path_.native(), mdb_strerror(status));
  switch (status) {
    case MDB_MAP_FULL:
    case MDB_TXN_FULL: throw NoSpace(message);
    case MDB_READERS_FULL: throw Busy(message);
    case MDB_MAP_RESIZED: throw Unsupported(message + "; an index so large needs a newer tstore");
    case MDB_PANIC: throw IoError(message + "; close every handle to the store and open it again");
    default: throw Corrupt(message);
  }
}

void Database::fail_damaged(Table table) const {
  fail<Corrupt>("an entry of the table '{}' in '{}' is damaged; restore the store from a backup",
                table_names[static_cast<std::size_t>(table)], path_.native());
}

Entry Database::checked_entry(Table table, std::string_view key, std::string_view stored) const {
  if (stored.size() < sizeof(std::uint64_t)) fail_damaged(table);
  const std::string_view value = stored.substr(0, stored.size() - sizeof(std::uint64_t));
  if (entry_checksum(table, key, value) != load<std::uint64_t>(&bytes_of(stored)[value.size()])) fail_damaged(table);
  return {key, value};
}

Transaction::Transaction(Database& database, Kind kind) : database_(database) {
  const unsigned flags = kind == Kind::read ? MDB_RDONLY : 0;
  int status = mdb_txn_begin(database.environment_, nullptr, flags, &transaction_);
  if (status == MDB_READERS_FULL) {
    database.forget_dead_readers();
    status = mdb_txn_begin(database.environment_, nullptr, flags, &transaction_);
  }
  database.check(status, "read");
}

Transaction::~Transaction() {
  if (transaction_ != nullptr) mdb_txn_abort(transaction_);
}

std::optional<std::string_view> Transaction::get(Table table, std::string_view key) const {
  MDB_val wanted = to_lmdb(key);
  MDB_val value{};
  const int status = mdb_get(transaction_, handle(table), &wanted, &value);
  if (status == MDB_NOTFOUND) {
    Cursor cursor(*this, table);
    cursor.confirm(key, cursor.probe(key));
    return std::nullopt;
  }
  database_.check(status, "read");
  return database_.checked_entry(table, key, from_lmdb(value)).value;
}

void Transaction::scan(Table table, std::string_view prefix, FunctionRef<bool(const Entry&)> visit) const {
  Cursor cursor(*this, table);
  auto entry = cursor.seek(prefix);
  while (entry && entry->key.starts_with(prefix) && visit(*entry)) entry = cursor.next();
}

std::optional<std::string> Transaction::first_key(Table table, std::string_view prefix) const {
  const auto entry = Cursor(*this, table).seek(prefix);
  if (!entry || !entry->key.starts_with(prefix)) return std::nullopt;
  return std::string(entry->key);
}

std::size_t Transaction::count(Table table) const {
  MDB_stat statistics{};
  database_.check(mdb_stat(transaction_, handle(table), &statistics), "read");
  return statistics.ms_entries;
}

void Transaction::put(Table table, std::string_view key, std::string_view value) {
  MDB_val stored_key = to_lmdb(key);
  const std::string stored = WireWriter().raw(bytes_of(value)).field(entry_checksum(table, key, value)).finish();
  MDB_val stored_value = to_lmdb(stored);
  database_.check(mdb_put(transaction_, handle(table), &stored_key, &stored_value, 0), "write");
}

bool Transaction::erase(Table table, std::string_view key) {
  MDB_val stored_key = to_lmdb(key);
  const int status = mdb_del(transaction_, handle(table), &stored_key, nullptr);
  if (status == MDB_NOTFOUND) return false;
  database_.check(status, "write");
  return true;
}

void Transaction::commit() {
  database_.check(announce({FileCall::commit, database_.path_}), "write");
  const int status = mdb_txn_commit(std::exchange(transaction_, nullptr));
  // LMDB reports a write that a full disk cut short as EIO.
  const bool disk_full = status == EIO && std::filesystem::space(database_.path_).available < two_meta_pages;
  database_.check(disk_full ? ENOSPC : status, "write");
  announce({FileCall::committed, database_.path_});
  database_.record_length();
}

Cursor::Cursor(const Transaction& transaction, Table table) : database_(transaction.database_), table_(table) {
  database_.check(mdb_cursor_open(transaction.transaction_, transaction.handle(table), &cursor_), "read");
}

Cursor::~Cursor() { mdb_cursor_close(cursor_); }

std::optional<Entry> Cursor::seek(std::string_view key) {
  const auto found = probe(key);
  if (key.empty() || (found && found->key == key)) return found;
  confirm(key, found);
  return probe(key);
}

std::optional<Entry> Cursor::probe(std::string_view key) { return move(key.empty() ? MDB_FIRST : MDB_SET_RANGE, key); }

// Two intact neighbours on either side of the key leave no room for an entry that the search has missed.
void Cursor::confirm(std::string_view key, const std::optional<Entry>& found) {
  const auto before = found ? previous() : last();
  if ((found && found->key < key) || (before && before->key >= key)) database_.fail_damaged(table_);
}

std::optional<Entry> Cursor::next() { return move(MDB_NEXT); }
std::optional<Entry> Cursor::last() { return move(MDB_LAST); }
std::optional<Entry> Cursor::previous() { return move(MDB_PREV); }

std::optional<Entry> Cursor::move(int operation, std::string_view key) {
  MDB_val found = to_lmdb(key);
  MDB_val value{};
  const int status = mdb_cursor_get(cursor_, &found, &value, static_cast<MDB_cursor_op>(operation));
  if (status == MDB_NOTFOUND) return std::nullopt;
  database_.check(status, "read");
  return database_.checked_entry(table_, from_lmdb(found), from_lmdb(value));
}

}  // namespace tstore::index
