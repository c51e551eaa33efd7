#include "store/generations/audit.hpp"

#include "mmap/base/machine.hpp"

namespace tstore {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::uint64_t always_counted_entries = 4096;
constexpr int count_interval_per_duration = 20;

}  // namespace

void audit_segments(const index::Transaction& transaction, const index::Header& header) {
  transaction.check_count(index::Table::segments);
  index::Segment sums;
  transaction.scan(index::Table::segments, {}, [&](const index::Entry& entry) {
    const auto segment = index::decode<index::Segment>(entry.value);
    sums.end += segment.end;
    sums.live += segment.live;
    return true;
  });
  if (sums.end != header.segment_bytes || sums.live != header.live_bytes) {
    fail<Corrupt>("the index lists segments of {} bytes with {} live, but counts {} with {} live; run `tstore repair`",
                  sums.end, sums.live, header.segment_bytes, header.live_bytes);
  }
}

void audit_count(SharedStore& store, const index::Transaction& transaction, index::Table table) {
  if (transaction.count(table) <= always_counted_entries) return transaction.check_count(table);
  const auto start = Clock::now();
  if (store.with_writer_state([&](SharedStore::WriterState& state) { return start < state.next_count[table]; })) return;
  transaction.check_count(table);
  const auto next = start + (Clock::now() - start) * count_interval_per_duration;
  store.with_writer_state([&](SharedStore::WriterState& state) { state.next_count[table] = next; });
}

void audit_file(const Folder& folder, DataFile kind, Id id, const index::Header& header) {
  if (id < header.next_id) return;
  // A store that does not sync may have lost its last commits in a reboot, and their files are then garbage.
  if (header.unsynced_boot != 0 && header.unsynced_boot != this_boot()) return;
  fail<Corrupt>("the index is older than '{}'; run `tstore repair`", folder.file(kind, id).native());
}

}  // namespace tstore
