#include "store/generations/index_write.hpp"

#include "mmap/base/log.hpp"
#include "store/generations/audit.hpp"

namespace tstore {
namespace {

using index::Table;

// Reserving IDs costs a commit, so a process takes many at once.
constexpr Id ids_per_reservation = 1000;
// A callback cannot write from inside an update, so an ordinary one is over before it would call any.
constexpr std::chrono::milliseconds uninterrupted_time{10};

/// LMDB opens the index by its path, where another store's must not be.
index::Database& database_in_place(Engine& engine) {
  engine.folder.check_in_place();
  return engine.database;
}

}  // namespace

Update::Update(Engine& engine, const Patience& patience, std::uint64_t added_bytes)
    : engine(engine),
      patience_(patience),
      commit_lock_(std::in_place, engine, patience),
      transaction(database_in_place(engine), index::Transaction::Kind::write, added_bytes),
      header(read_header(transaction)) {}

void Update::check_interrupt() const {
  if (patience_.check_interrupt && std::chrono::steady_clock::now() - start_ > uninterrupted_time)
    patience_.check_interrupt();
}

index::Segment& Update::segment(Id id) {
  const auto [entry, added] = segments_.try_emplace(id);
  if (added) entry->second.before = entry->second.after = find_segment(transaction, id).value_or(index::Segment{});
  return entry->second.after;
}

void Update::set_segment_end(Id segment, std::uint64_t end) { this->segment(segment).end = end; }

void Update::drop_live(const index::Address& address) {
  std::uint64_t& live = segment(address.segment).live;
  if (live < address.size)
    fail<Corrupt>("the index miscounts segment {}; restore the store from a backup", address.segment);
  live -= address.size;
}

void Update::give_segment(Id id, Lock lock) {
  segment(id);
  segments_[id].lock = std::move(lock);
}

void Update::commit() {
  write_segments();
  audit_removals();
  if (!removals_.empty()) ++header.removals;
  transaction.put(Table::header, index::Header::key, index::encode(header));
  transaction.commit();
  commit_lock_.reset();
  remove_files();
}

void Update::write_segments() {
  for (auto& [id, touched] : segments_) {
    const bool empty = touched.after.live == 0;
    if (empty && !touched.lock) touched.lock = engine.locks->try_lock(lock_byte::owner(id), LockKind::exclusive);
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

void Update::audit_removals() {
  const auto removes = [&](DataFile kind) {
    return std::ranges::count(removals_, kind, &std::pair<DataFile, Id>::first) > 0;
  };
  try {
    if (removes(DataFile::segment)) audit_segments(transaction, header);
    if (!removes(DataFile::mapped)) return;
    audit_count(engine, transaction, Table::tensors);
    // Unlike LMDB, a read checks the pages around the tensor's versions.
    const index::Transaction committed(engine.database, index::Transaction::Kind::read);
    for (const auto& [kind, id] : removals_) static_cast<void>(is_needed(committed, kind, id));
  } catch (const Corrupt& error) {
    log(LogLevel::warn, "removing no file, since {}", error.what());
    removals_.clear();
    engine.marks.leave_for_sweep();
  }
}

// The commit stands whatever happens here, and a later sweep removes what is left.
void Update::remove_files() noexcept {
  try {
    if (removals_.empty()) return;
    if (engine.locks->is_locked(lock_byte::backup)) return engine.marks.leave_for_sweep();
    for (const auto& [kind, id] : removals_) {
      engine.maps.forget(id);
      remove_file(engine.folder.file(kind, id));
    }
  } catch (const std::exception& error) {
    log(LogLevel::warn, "{}", error.what());
    engine.marks.leave_for_sweep();
  }
}

Id new_id(Engine& engine, const Patience& patience) {
  const Id reserved =
      engine.with_notes([](Engine::Notes& notes) { return notes.next_id < notes.end_id ? notes.next_id++ : 0; });
  if (reserved != 0) return reserved;
  Update update(engine, patience);
  const Id first = update.header.next_id;
  update.header.next_id += ids_per_reservation;
  update.commit();
  engine.with_notes([&](Engine::Notes& notes) {
    notes.next_id = first + 1;
    notes.end_id = first + ids_per_reservation;
  });
  return first;
}

}  // namespace tstore
