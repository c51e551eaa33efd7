#include "index/database.hpp"

#include <lmdb.h>

#include "index/transaction.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/log.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/paging.hpp"
#include "mmap/permissions.hpp"

namespace tstore::index {
namespace {

// Reserved past the last page, so that a tensor can be deleted even when the disk is full.
constexpr std::uint64_t headroom_bytes = 256 << 10;
constexpr std::uint64_t least_map_room = 32 << 20;
constexpr std::uint64_t commits_per_reader_check = 64;
constexpr std::uint64_t most_bytes_checked_at_once = 4 << 20;

const Coordinator& nobody() {
  static const Coordinator alone;
  return alone;
}

Path length_file_of(const Path& index) { return index.native() + "-length"; }

Path existing_index(const Path& folder) {
  static_cast<void>(Database::examine(folder));
  return Database::file_in(folder);
}

std::optional<std::uint64_t> read_length(const Path& index) {
  std::array<std::byte, 16> bytes{};
  const auto status = status_of(length_file_of(index));
  if (!status || status->size != bytes.size()) return std::nullopt;
  File(length_file_of(index), File::Access::read).read(0, bytes);
  if (load<std::uint64_t>(&bytes[8]) != checksum(Bytes(bytes).first(8))) return std::nullopt;
  return load<std::uint64_t>(bytes.data());
}

/// `wanted` bytes of address space, or less if that is scarce, but at least `needed`.
std::uint64_t within_address_space(std::uint64_t wanted, std::uint64_t needed) {
  return next_page(std::max(needed, std::min(wanted, address_space_limit().value_or(UINT64_MAX) / 4)));
}

}  // namespace

Database::Database(const Path& folder, const Settings& settings, const Coordinator& coordinator)
    : journal(file_in(folder)),
      path_(existing_index(folder)),
      settings_(settings),
      coordinator_(coordinator),
      file_(path_, coordinator) {
  if (settings.store != 0) journal_writer_.emplace(journal, settings.store);
  look_again();
}

Database::Database(const Path& folder, const Settings& settings) : Database(folder, settings, nobody()) {}

FileStatus Database::examine(const Path& folder) {
  const Path index = file_in(folder);
  const auto status = status_of(index);
  if (!status) fail<Corrupt>("the index '{}' is missing; run `tstore repair`", index.native());
  return *status;
}

void Database::create(const Path& folder) {
  const Path index = file_in(folder);
  for (const Path& path : {index, lock_file_of(index), length_file_of(index)}) remove_file(path);
  const JournalFolder journal(index);
  for (const std::uint64_t number : journal.numbers()) journal.remove(number);
  const Environment created(index, least_map_room, true);
}

void Database::look_again() {
  checked_ = Checked::nothing;
  check_length();
  try {
    check_against_journal();
  } catch (const IoError& error) {
    log(LogLevel::warn, "{}", error.what());  // Reading can do without the journal.
  }
}

JournalPosition Database::journal_position() {
  const Transaction read(*this, Transaction::Kind::read);
  const auto bytes = read.get(Table::header, JournalPosition::key);
  return bytes ? decode<JournalPosition>(*bytes) : JournalPosition{.store = settings_.store};
}

void Database::check_against_journal() {
  if (settings_.store == 0) return;
  const JournalPosition position = journal_position();
  if (position.store != settings_.store)
    fail<Corrupt>("'{}' is the index of another store; run `tstore repair`", path_.native());
  // Without syncs, a reboot can leave either one behind the other.
  if (!settings_.sync && position.boot != 0 && position.boot != this_boot()) return;
  try {
    // A frame is sealed after its commit, so if that is a new one, the index shows it by now.
    if (!journal.is_ahead_of(position) || journal_position().sequence != position.sequence) return;
  } catch (const ReadOnly& error) {
    return log(LogLevel::info, "{}", error.what());
  }
  fail<Corrupt>("the index '{}' lacks commits that its journal has; run `tstore repair`", path_.native());
}

// LMDB's last page is no proof of a cut, since it does not write free pages at the end, so writers record the file's
// true length beside it. That is read first, since the file only grows.
void Database::check_length() {
  const auto recorded = read_length(path_);
  file_.look_again();
  const std::uint64_t end = file_.newest()->end;
  const std::uint64_t needed = std::min(end, recorded.value_or(end));
  const std::uint64_t size = status_of(path_).value_or(FileStatus{}).size;
  if (size < needed) {
    fail<Corrupt>("the index '{}' is cut from {} to {} bytes; run `tstore repair`", path_.native(), needed, size);
  }
}

void Database::sync() const { File(path_, File::Access::read).sync(); }

void Database::trim() {
  const File file(path_, File::Access::write);
  file_.look_again();
  const std::uint64_t end = file_.newest()->end;
  const std::uint64_t size = file.status().size;
  if (size > end + headroom_bytes) file.punch({end + headroom_bytes, size - end - headroom_bytes});
}

MDB_txn* Database::begin_write(std::uint64_t added_bytes) {
  if (writing_) fail<InvalidArgument>("this thread is in the middle of a commit, which has to return first");
  const auto newest = file_.newest();
  check_before_writing(*newest);
  const JournalPosition position = journal_writer_ ? journal_position() : JournalPosition{};
  const bool is_at_position = journal_writer_ && journal_writer_->is_at(position);
  if (!is_at_position) check_against_journal();
  MDB_txn* const transaction = begin_in_lmdb(*newest, added_bytes);
  writing_ = true;
  if (journal_writer_) journal_writer_->begin(position, is_at_position);
  return transaction;
}

// The leaves of a large index are checked as each write comes to them.
void Database::check_before_writing(const Roots& roots) try {
  if (checked_ != Checked::nothing) return;
  const bool is_small = roots.end <= most_bytes_checked_at_once;
  roots.check_pages(is_small);
  checked_ = is_small ? Checked::everything : Checked::branches;
} catch (const BadPage&) {
  fail<Corrupt>("a page of '{}' is damaged; run `tstore repair`", path_.native());
}

MDB_txn* Database::begin_in_lmdb(const Roots& newest, std::uint64_t added_bytes) {
  // LMDB cannot grow its map during a transaction, which may copy each page and add as many again, twice over.
  const std::uint64_t needed = newest.end + added_bytes + least_map_room;
  const std::uint64_t wanted = needed + 3 * newest.end;
  if (environment_ && environment_->map_bytes < wanted &&
      environment_->map_bytes < within_address_space(wanted, needed)) {
    environment_.reset();
  }
  // LMDB gives up on an environment after a failed write of its meta page, and takes the newest commit's ID from its
  // lock file, which someone may have replaced. Opening it again mends both.
  for (bool fresh = false;; environment_.reset()) {
    if (!environment_) {
      coordinator_.take_turn_to_open([&] {
        environment_.emplace(path_, within_address_space(2 * wanted, needed + least_map_room), settings_.sync);
      });
      fresh = true;
    }
    // Other programs may read through LMDB, and the slot of one that was killed keeps pages from being reused.
    if (newest.id % commits_per_reader_check == 0) mdb_reader_check(environment_->get(), nullptr);
    MDB_txn* transaction = nullptr;
    const int status = mdb_txn_begin(environment_->get(), nullptr, 0, &transaction);
    if (status == MDB_SUCCESS && mdb_txn_id(transaction) == newest.id + 1) {
      std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> unopened(transaction, mdb_txn_abort);
      environment_->open_late_tables(transaction, path_);
      return unopened.release();
    }
    if (status == MDB_SUCCESS) mdb_txn_abort(transaction);
    if (!fresh) continue;
    check_lmdb(status, "write", path_);
    fail<Busy>("'{}' does not match the index; close the store in every program, and try again",
               lock_file_of(path_).native());
  }
}

void Database::commit_write(MDB_txn* transaction) {
  std::unique_ptr<MDB_txn, void (*)(MDB_txn*)> uncommitted(transaction, mdb_txn_abort);
  writing_ = false;
  int status = announce({FileCall::commit, path_});
  if (status == MDB_SUCCESS)
    coordinator_.announce_commit(mdb_txn_id(transaction), [&] { status = mdb_txn_commit(uncommitted.release()); });
  if (status != MDB_SUCCESS) {
    // LMDB reports a write that a full disk cut short as EIO.
    const bool disk_full = status == EIO && std::filesystem::space(path_).available < 2 * page_bytes;
    if (journal_writer_) journal_writer_->abandon();
    // It takes back a meta page whose write failed only in memory. Its pages may be reused once that is on disk too.
    if (settings_.sync) sync();
    check_lmdb(disk_full ? ENOSPC : status, "write", path_);
  }
  environment_->note_commit();
  announce({FileCall::committed, path_});
  if (journal_writer_) journal_writer_->seal();
  record_length();
}

void Database::abort_write(MDB_txn* transaction) noexcept {
  mdb_txn_abort(transaction);
  writing_ = false;
  if (journal_writer_) journal_writer_->abandon();
}

void Database::record_length() noexcept {
  try {
    const std::uint64_t end = file_.newest()->end;
    if (end == recorded_end_) return;
    const File file(path_, File::Access::write);
    file.try_reserve({end, headroom_bytes});
    WireWriter record;
    record.field(file.status().size);
    record.field(checksum(record.bytes()));
    open_or_create_like(length_file_of(path_), path_).write(0, record.bytes());
    recorded_end_ = end;
  } catch (const std::exception& error) {
    log(LogLevel::warn, "{}", error.what());  // The commit stands, and a smaller recorded length is harmless.
  }
}

}  // namespace tstore::index
