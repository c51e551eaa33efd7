#include "store/engine/index_access.hpp"

#include "mmap/base/log.hpp"
#include "store/engine/audit.hpp"

namespace tstore {
namespace {

using index::Table;

// Reserving IDs costs a commit, so a process takes many at once.
constexpr Id ids_per_reservation = 1000;
// A callback cannot write from inside an update, so an ordinary one is over before it would call any.
constexpr std::chrono::milliseconds uninterrupted_time{10};

index::Header read_header(const index::Transaction& transaction) {
  const auto bytes = transaction.get(Table::header, index::Header::key);
  if (!bytes) fail<Corrupt>("the index has lost its header; restore the store from a backup");
  return index::decode<index::Header>(*bytes);
}

std::optional<CommitLock> exclude_writers(Engine& engine) {
  if (!engine.on_network) return std::nullopt;
  return std::optional<CommitLock>(std::in_place, engine, Patience());
}

/// LMDB opens the index by its path, where another store's must not be.
index::Database& database_in_place(Engine& engine) {
  engine.folder.check_in_place();
  return engine.database;
}

[[noreturn]] void fail_expired(Generation generation) {
  fail<Expired>("generation {} has been reclaimed; keep a snapshot of it open, or tag it", generation);
}

bool is_surely_needed(const index::Transaction& transaction, DataFile kind, Id id) try {
  return is_needed(transaction, kind, id);
} catch (const Error&) {
  return false;
}

}  // namespace

IndexRead::IndexRead(Engine& engine)
    : no_writers_(exclude_writers(engine)),
      transaction_(engine.database, index::Transaction::Kind::read),
      header(read_header(transaction)) {
  if (engine.removals_seen.load(std::memory_order_relaxed) < header.removals) {
    engine.removals_seen = header.removals;
    engine.maps.forget_if([&](DataFile kind, Id id) { return !is_surely_needed(transaction, kind, id); });
  }
}

IndexRead::IndexRead(Engine& engine, Generation generation) : IndexRead(engine) {
  if (generation > header.generation)
    fail<NotFound>("there is no generation {}; the newest is {}", generation, header.generation);
  const auto check_whole = [this, generation] {
    if (!transaction.at_one_moment([&] { return is_whole(transaction, read_header(transaction), generation); }))
      fail_expired(generation);
  };
  if (!is_whole(transaction, header, generation) || !is_at_header()) check_whole();
  transaction_.check_after_moving(check_whole);
}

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

bool is_tagged(const index::Transaction& transaction, Generation generation) {
  return transaction.first_key(Table::tagged, index::number_key(generation)).has_value();
}

bool is_whole(const index::Transaction& transaction, const index::Header& header, Generation generation) {
  return generation >= header.floor || transaction.get(Table::kept, index::number_key(generation)) ||
         is_tagged(transaction, generation);
}

std::optional<index::Segment> find_segment(const index::Transaction& transaction, Id id) {
  const auto bytes = transaction.get(Table::segments, index::number_key(id));
  return bytes ? std::optional(index::decode<index::Segment>(*bytes)) : std::nullopt;
}

bool is_needed(const index::Transaction& transaction, DataFile kind, Id id) {
  if (kind == DataFile::segment) return find_segment(transaction, id).has_value();
  if (find_version(transaction, Table::tensors, index::number_key(id), index::now)) return true;
  bool needed = false;
  transaction.scan(Table::tensors, index::number_key(id), [&](const index::Entry& entry) {
    const index::Version version(entry);
    needed = index::decode<index::Tensor>(version.record).constant;
    return !needed;
  });
  return needed;
}

}  // namespace tstore
