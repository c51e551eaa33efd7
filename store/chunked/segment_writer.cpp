#include "store/chunked/segment_writer.hpp"

#include "mmap/base/log.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/base/signals.hpp"

namespace tstore {
namespace {

constexpr std::size_t max_open_files = 8;
constexpr std::size_t max_candidates = 32;
constexpr std::size_t early_sync_bytes = 256 << 10;
constexpr std::size_t max_record_header_bytes = 512;
constexpr std::size_t least_discarded_bytes = 8 << 10;

std::vector<Id> newest_unfilled_segments(SharedStore& store, std::uint64_t full_size) {
  std::vector<Id> ids;
  const IndexRead read(store);
  index::Cursor cursor(read.transaction, index::Table::segments);
  auto entry = cursor.last();
  for (std::size_t seen = 0; entry && seen < max_candidates; ++seen, entry = cursor.previous()) {
    if (index::decode<index::Segment>(entry->value).end < full_size) ids.push_back(index::leading_number(entry->key));
  }
  return ids;
}

}  // namespace

std::uint64_t full_segment_size(std::uint64_t store_bytes) {
  return std::clamp<std::uint64_t>(store_bytes / 32, 4 << 20, 1 << 30);
}

SegmentWriter::~SegmentWriter() {
  for (Lease& lease : leases_) {
    try {
      if (!published_) discard_uncommitted(lease);
    } catch (const std::exception& error) {
      failed_ = true;
      store_.marks.leave_for_sweep();
      log(LogLevel::warn, "{}", error.what());
    }
  }
  // A segment that saw a failure is longer than its committed end, so nobody adopts it.
  if (leases_.empty() || failed_) return;
  Lease& last = leases_.back();
  last.lock.release();
  store_.with_writer_state([&](SharedStore::WriterState& state) {
    if (state.open_segments.size() < max_candidates) state.open_segments.emplace_back(last.id, last.end);
  });
}

void SegmentWriter::discard_uncommitted(Lease& lease) {
  const Path path = store_.folder.file(DataFile::segment, lease.id);
  if (!lease.created)
    return File(path, File::Access::write)
        .punch({lease.start, next_page(std::max(lease.end, lease.start)) - lease.start});
  store_.maps.forget(lease.id);
  remove_file(path);
}

void SegmentWriter::prepare(unsigned threads) {
  if (leases_.empty()) store_bytes_ = IndexRead(store_).header.live_bytes;
  const std::uint64_t full_size = full_segment_size(store_bytes_ + written_);
  if (!leases_.empty() && next_offset_ < full_size) return;

  if (!leases_.empty() && threads > 1) start_sync(leases_.back());
  if (leases_.size() >= max_open_files) {
    Lease& oldest = leases_[leases_.size() - max_open_files];
    sync(oldest);
    oldest.file.reset();
  }
  auto adopted = leases_.empty() && start_ == Start::anywhere ? adopt(full_size) : std::nullopt;
  leases_.push_back(adopted ? std::move(*adopted) : create());
  next_offset_ = leases_.back().start;
}

std::optional<SegmentWriter::Lease> SegmentWriter::adopt(std::uint64_t full_size) {
  const auto left_open = store_.with_writer_state([](SharedStore::WriterState& state) {
    std::optional<std::pair<Id, std::uint64_t>> last;
    if (!state.open_segments.empty()) {
      last = state.open_segments.back();
      state.open_segments.pop_back();
    }
    return last;
  });
  if (left_open) {
    if (auto lease = try_adopt(left_open->first, left_open->second, full_size)) return lease;
  }
  for (const Id id : newest_unfilled_segments(store_, full_size)) {
    if (auto lease = try_adopt(id, std::nullopt, full_size)) return lease;
  }
  return std::nullopt;
}

// Bytes past the committed end may belong to a killed writer's commit that is not yet visible, or to a failed write.
// Such a segment stays sealed, unless it is exactly as this process left it after a clean rollback.
std::optional<SegmentWriter::Lease> SegmentWriter::try_adopt(Id id, std::optional<std::uint64_t> size_when_left,
                                                             std::uint64_t full_size) {
  Lock lock = store_.locks->try_lock(lock_byte::owner(id), LockKind::exclusive);
  if (!lock) return std::nullopt;
  const auto committed = find_segment(IndexRead(store_).transaction, id);
  const Path path = store_.folder.file(DataFile::segment, id);
  const auto status = status_of(path);
  if (!committed || !status || status->size >= full_size || !may_write(path)) return std::nullopt;
  const bool untouched = status->size == committed->end;
  if (!untouched && (status->size != size_when_left || status->size < committed->end)) return std::nullopt;
  const std::uint64_t start = untouched && !store_.format.sync ? status->size : next_page(status->size);
  return Lease{id, std::move(lock), File(path, File::Access::write), false, start, status->size};
}

SegmentWriter::Lease SegmentWriter::create() {
  const Id id = new_id(store_, patience_);
  // Locked first, since a sweep removes unlocked files that the index does not know.
  Lock lock = store_.locks->try_lock(lock_byte::owner(id), LockKind::exclusive);
  if (!lock) fail<Busy>("another program has locked '{}'", store_.folder.locks().native());
  folder_unsynced_ = true;
  return {id, std::move(lock), store_.folder.create_file(DataFile::segment, id), true, 0, 0};
}

index::Address SegmentWriter::append(Bytes records) {
  // The filesystem lets only one thread extend a file at a time, so nothing is lost by holding this across the write.
  std::unique_lock guard(append_mutex_);
  Lease& lease = leases_.back();
  const ByteRange range{next_offset_, records.size()};
  next_offset_ = lease.end = range.end();
  lease.unsynced = true;
  written_ += range.size;
  const bool failed_before = std::exchange(failed_, true);
  lease.file->write(range.offset, records);
  failed_ = failed_before;
  guard.unlock();
  if (store_.format.sync && range.size >= early_sync_bytes) lease.file->start_sync(range);
  return {lease.id, range.offset, 0};
}

// The header stays, so that a scan of the segment can still step over the record.
void SegmentWriter::discard(const index::Address& address) {
  const std::uint64_t first = next_page(address.offset + max_record_header_bytes);
  const std::uint64_t end = (address.offset + address.size) / page_bytes * page_bytes;
  if (end >= first + least_discarded_bytes)
    File(store_.folder.file(DataFile::segment, address.segment), File::Access::write).punch({first, end - first});
}

void SegmentWriter::start_sync(Lease& full) const {
  if (!full.unsynced || !store_.format.sync || full.early_sync.valid() || address_space_limit()) return;
  const SignalsBlocked blocked;
  // If no thread can be started, the call is made when its result is asked for.
  full.early_sync = std::async(&File::sync, &*full.file);
}

void SegmentWriter::sync(Lease& lease) {
  if (!std::exchange(lease.unsynced, false) || !store_.format.sync) return;
  const bool failed_before = std::exchange(failed_, true);
  lease.early_sync.valid() ? lease.early_sync.get() : lease.file->sync();
  failed_ = failed_before;
}

void SegmentWriter::sync() {
  // A failed sync cannot be tried again: the kernel has dropped the data, and would report success.
  if (failed_) fail<IoError>("an earlier write or sync for this commit failed");
  if (!store_.format.sync) return;
  for (Lease& lease : leases_) sync(lease);
  if (std::exchange(folder_unsynced_, false)) sync_folder(store_.folder.subfolder(DataFile::segment));
  next_offset_ = next_page(next_offset_);
}

void SegmentWriter::publish(IndexWrite& write) {
  for (const Lease& lease : leases_) write.set_segment_end(lease.id, lease.end);
  published_ = true;
}

}  // namespace tstore
