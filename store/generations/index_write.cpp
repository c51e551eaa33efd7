#include "store/generations/index_write.hpp"

#include "mmap/base/log.hpp"
#include "store/generations/audit.hpp"

namespace tstore {
namespace {

using index::Table;

// Reserving IDs costs a commit, so a process takes many at once.
constexpr Id ids_per_reservation = 1000;
// A callback cannot write from inside an index write, so an ordinary one is over before it would call any.
constexpr std::chrono::milliseconds uninterrupted_time{10};

/// LMDB opens the index by its path, where another store's must not be.
index::Database& database_in_place(SharedStore& store) {
  store.folder.check_in_place();
  return store.database;
}

}  // namespace

IndexWrite::IndexWrite(SharedStore& store, const Patience& patience, std::uint64_t added_bytes)
    : store(store),
      patience_(patience),
      commit_lock_(std::in_place, store, patience),
      transaction(database_in_place(store), index::Transaction::Kind::write, added_bytes),
      header(read_header(transaction)) {}

void IndexWrite::check_interrupt() const {
  if (patience_.check_interrupt && std::chrono::steady_clock::now() - start_ > uninterrupted_time)
    patience_.check_interrupt();
}

index::Segment& IndexWrite::segment(Id id) {
  const auto [entry, added] = segments_.try_emplace(id);
  if (added) entry->second.before = entry->second.after = find_segment(transaction, id).value_or(index::Segment{});
  return entry->second.after;
}

void IndexWrite::set_segment_end(Id segment, std::uint64_t end) { this->segment(segment).end = end; }

void IndexWrite::drop_live(const index::Address& address) {
  std::uint64_t& live = segment(address.segment).live;
  if (live < address.size) fail<Corrupt>("the index miscounts segment {}; run `tstore repair`", address.segment);
  live -= address.size;
}

void IndexWrite::give_segment(Id id, Lock lock) {
  segment(id);
  segments_[id].lock = std::move(lock);
}

void IndexWrite::commit() {
  write_segments();
  audit_removals();
  if (!removals_.empty()) ++header.removals;
  transaction.put(Table::header, index::Header::key, index::encode(header));
  transaction.commit(store.format.sync && !removals_.empty());
  // Files go only once the commit is durable. That can be slow, and no later commit can need them, so others go first.
  commit_lock_.reset();
  remove_files();
}

void IndexWrite::write_segments() {
  for (auto& [id, touched] : segments_) {
    const bool empty = touched.after.live == 0;
    if (empty && !touched.lock) touched.lock = store.locks->try_lock(lock_byte::owner(id), LockKind::exclusive);
    if (empty && touched.lock) {
      touched.after = {};
      transaction.erase(Table::segments, index::number_key(id));
      remove_after_commit(DataFile::segment, id);
    } else {
      transaction.put(Table::segments, index::number_key(id), index::encode(touched.after));
    }
    header.segment_bytes += touched.after.end - touched.before.end;
    header.live_bytes += touched.after.live - touched.before.live;
  }
}

void IndexWrite::audit_removals() {
  const auto removes = [&](DataFile kind) {
    return std::ranges::count(removals_, kind, &std::pair<DataFile, Id>::first) > 0;
  };
  try {
    if (removes(DataFile::segment)) audit_segments(transaction, header);
    if (!removes(DataFile::mapped)) return;
    audit_count(store, transaction, Table::tensors);
    audit_count(store, transaction, Table::copies);
    // Unlike LMDB, a read checks the pages around the tensor's versions.
    const index::Transaction committed(store.database, index::Transaction::Kind::read);
    for (const auto& [kind, id] : removals_) static_cast<void>(is_needed(committed, kind, id));
  } catch (const Corrupt& error) {
    log(LogLevel::warn, "removing no file, since {}", error.what());
    removals_.clear();
    store.marks.leave_for_sweep();
  }
}

// The commit stands whatever happens here, and a later sweep removes what is left.
void IndexWrite::remove_files() noexcept {
  try {
    if (removals_.empty()) return;
    if (store.locks->is_locked(lock_byte::backup)) return store.marks.leave_for_sweep();
    // Or a repair after power loss could come to a generation that needs these files.
    if (store.format.sync) store.database.sync_journal();
    for (const auto& [kind, id] : removals_) {
      store.maps.forget(id);
      remove_file(store.folder.file(kind, id));
    }
  } catch (const std::exception& error) {
    log(LogLevel::warn, "{}", error.what());
    store.marks.leave_for_sweep();
  }
}

Id new_id(SharedStore& store, const Patience& patience) {
  const Id reserved = store.with_writer_state(
      [](SharedStore::WriterState& state) { return state.next_id < state.end_id ? state.next_id++ : 0; });
  if (reserved != 0) return reserved;
  IndexWrite write(store, patience);
  const Id first = write.header.next_id;
  write.header.next_id += ids_per_reservation;
  write.commit();
  store.with_writer_state([&](SharedStore::WriterState& state) {
    state.next_id = first + 1;
    state.end_id = first + ids_per_reservation;
  });
  return first;
}

}  // namespace tstore
