#include "index/database.hpp"

#include <lmdb.h>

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

Database::Database(const Path& folder, bool sync, const Coordinator& coordinator)
    : path_(existing_index(folder)), sync_(sync), coordinator_(coordinator), file_(path_, coordinator) {
  check_length();
}

Database::Database(const Path& folder, bool sync) : Database(folder, sync, nobody()) {}

FileStatus Database::examine(const Path& folder) {
  const Path index = file_in(folder);
  const auto status = status_of(index);
  if (!status) fail<Corrupt>("the index '{}' is missing; restore the store from a backup", index.native());
  return *status;
}

void Database::create(const Path& folder) {
  const Path index = file_in(folder);
  for (const Path& path : {index, lock_file_of(index), length_file_of(index)}) remove_file(path);
  const Environment created(index, least_map_room, true);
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
    fail<Corrupt>("the index '{}' is cut from {} to {} bytes; restore the store from a backup", path_.native(), needed,
                  size);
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
  // LMDB cannot grow its map during a transaction, which may copy each page and add as many again, twice over.
  const std::uint64_t needed = newest->end + added_bytes + least_map_room;
  const std::uint64_t wanted = needed + 3 * newest->end;
  if (environment_ && environment_->map_bytes < wanted &&
      environment_->map_bytes < within_address_space(wanted, needed)) {
    environment_.reset();
  }
  // LMDB gives up on an environment after a failed write of its meta page, and takes the newest commit's ID from its
  // lock file, which someone may have replaced. Opening it again mends both.
  for (bool fresh = false;; environment_.reset()) {
    if (!environment_) {
      coordinator_.take_turn_to_open(
          [&] { environment_.emplace(path_, within_address_space(2 * wanted, needed + least_map_room), sync_); });
      fresh = true;
    }
    // Other programs may read through LMDB, and the slot of one that was killed keeps pages from being reused.
    if (newest->id % commits_per_reader_check == 0) mdb_reader_check(environment_->get(), nullptr);
    MDB_txn* transaction = nullptr;
    const int status = mdb_txn_begin(environment_->get(), nullptr, 0, &transaction);
    if (status == MDB_SUCCESS && mdb_txn_id(transaction) == newest->id + 1) {
      writing_ = true;
      return transaction;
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
  check_lmdb(announce({FileCall::commit, path_}), "write", path_);
  int status = MDB_SUCCESS;
  coordinator_.announce_commit(mdb_txn_id(transaction), [&] { status = mdb_txn_commit(uncommitted.release()); });
  // LMDB takes back a meta page whose write failed only in memory. Its pages may be reused once that is on disk too.
  if (status != MDB_SUCCESS && sync_) sync();
  // LMDB reports a write that a full disk cut short as EIO.
  const bool disk_full = status == EIO && std::filesystem::space(path_).available < 2 * page_bytes;
  check_lmdb(disk_full ? ENOSPC : status, "write", path_);
  announce({FileCall::committed, path_});
  record_length();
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
