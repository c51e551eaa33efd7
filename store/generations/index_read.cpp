#include "store/generations/index_read.hpp"

namespace tstore {
namespace {

using index::Table;

std::optional<CommitLock> exclude_writers(SharedStore& store) {
  if (!store.on_network) return std::nullopt;
  return std::optional<CommitLock>(std::in_place, store, Patience());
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

IndexRead::IndexRead(SharedStore& store)
    : no_writers_(exclude_writers(store)),
      transaction_(store.database, index::Transaction::Kind::read),
      header(read_header(transaction)) {
  if (store.removals_seen.load(std::memory_order_relaxed) < header.removals) {
    store.removals_seen = header.removals;
    store.maps.forget_if([&](DataFile kind, Id id) { return !is_surely_needed(transaction, kind, id); });
  }
}

IndexRead::IndexRead(SharedStore& store, Generation generation, Below floor) : IndexRead(store) {
  if (generation > header.generation)
    fail<NotFound>("there is no generation {}; the newest is {}", generation, header.generation);
  const auto is_whole = [this, generation, floor](const index::Header& now) {
    return floor == Below::kept ? is_readable(transaction, now, generation) : generation >= now.floor;
  };
  const auto check_readable = [this, generation, is_whole] {
    if (!transaction.at_one_moment([&] { return is_whole(read_header(transaction)); })) fail_expired(generation);
  };
  if (!is_whole(header) || !is_at_header()) check_readable();
  transaction_.check_after_moving(check_readable);
}

Generation newest_generation(SharedStore& store) {
  SharedStore::LastSeen& seen = store.last_seen;
  if (const std::uint64_t id = seen.commit_id; id != 0 && id == store.database.last_commit_id()) return seen.generation;
  const IndexRead read(store);
  const std::lock_guard guard(seen.mutex);
  if (!store.on_network && read.is_at_header() && read.transaction.commit_id() > seen.commit_id) {
    // In this order, so that nobody pairs the ID with an older generation.
    seen.generation = read.header.generation;
    seen.commit_id = read.transaction.commit_id();
  }
  return read.header.generation;
}

index::Header read_header(const index::Transaction& transaction) {
  const auto bytes = transaction.get(Table::header, index::Header::key);
  if (!bytes) fail<Corrupt>("the index has lost its header; run `tstore repair`");
  const auto header = index::decode<index::Header>(*bytes);
  if (!header.is_format_1 && !transaction.has_all_tables())
    fail<Corrupt>("the index has lost a table; run `tstore repair`");
  return header;
}

bool is_tagged(const index::Transaction& transaction, Generation generation) {
  return transaction.first_key(Table::tagged, index::number_key(generation)).has_value();
}

bool is_readable(const index::Transaction& transaction, const index::Header& header, Generation generation) {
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
  transaction.scan(Table::copies, index::number_key(id), [&](const index::Entry& entry) {
    needed = index::decode<index::Copy>(index::Version(entry).record).file == id;
    return false;
  });
  if (needed) return true;
  transaction.scan(Table::tensors, index::number_key(id), [&](const index::Entry& entry) {
    const index::Version version(entry);
    needed = index::decode<index::Tensor>(version.record).constant;
    return !needed;
  });
  return needed;
}

}  // namespace tstore
