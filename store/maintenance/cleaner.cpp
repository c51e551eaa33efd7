// Cleaning makes no new generation, since no element changes:
//
// 1. Lock the emptiest segments that no writer has, so that none grows meanwhile.
// 2. Copy their live records to a new segment, and sync that. Other writers go on committing.
// 3. Under the commit lock, point each version that still has an old address at the new one.
// 4. That leaves the old segments empty, so the index write removes them.
#include "store/maintenance/cleaner.hpp"

#include "mmap/base/log.hpp"
#include "store/chunked/segment_writer.hpp"
#include "store/generations/index_write.hpp"
#include "store/generations/record_users.hpp"
#include "store/maintenance/live_records.hpp"
#include "store/maintenance/tally.hpp"

namespace tstore {
namespace {

using index::Table;

// Well inside the promised 1.5 times plus 32 MiB, which must also cover segments in use and what is not yet reclaimed.
constexpr double tolerated_dead_share = 0.3;
constexpr std::uint64_t tolerated_dead_bytes = 8 << 20;
constexpr double worth_cleaning_below = 0.85;
constexpr double compact_below = 0.97;
constexpr std::uint64_t small_segment_bytes = 1 << 20;
constexpr std::uint64_t copied_per_turnover = 6;
constexpr std::uint64_t step_bytes = 32 << 20;
constexpr std::size_t step_segments = 64;
constexpr std::size_t copy_buffer_bytes = 1 << 20;

struct Candidate {
  Id id;
  index::Segment segment;
  [[nodiscard]] double live_share() const {
    return static_cast<double>(segment.live) / static_cast<double>(std::max<std::uint64_t>(segment.end, 1));
  }
};

std::vector<Candidate> segments_emptiest_first(SharedStore& store) {
  const std::set<Id> stuck = store.with_writer_state([](const SharedStore::WriterState& state) { return state.stuck; });
  std::vector<Candidate> candidates;
  IndexRead(store).transaction.scan(Table::segments, {}, [&](const index::Entry& entry) {
    const Id id = index::leading_number(entry.key);
    if (!stuck.contains(id)) candidates.push_back({id, index::decode<index::Segment>(entry.value)});
    return true;
  });
  std::ranges::sort(candidates, {}, &Candidate::live_share);
  return candidates;
}

/// One index write that empties some segments.
class Cleaning {
 public:
  Cleaning(SharedStore& store, const Patience& patience)
      : store_(store), patience_(patience), writer_(store, patience, SegmentWriter::Start::in_new_segment) {}

  [[nodiscard]] bool is_full() const {
    return writer_.bytes_written() >= step_bytes || victims_.size() >= step_segments;
  }

  /// Returns false if someone else has the segment.
  bool add(Id id) {
    Lock lock = store_.locks->try_lock(lock_byte::owner(id), LockKind::exclusive);
    const auto segment = lock ? find_segment(IndexRead(store_).transaction, id) : std::nullopt;
    if (!segment) return false;
    const FileMaps::Mapped mapped = store_.maps.get(DataFile::segment, id, segment->end);
    const Bytes bytes = mapped.mapping ? mapped.mapping->bytes().first(std::min(mapped.size, segment->end)) : Bytes();
    for (LiveRecord& record : find_live_records(store_, id, bytes)) {
      if (record.address.offset > bytes.size() || record.address.size > bytes.size() - record.address.offset) {
        store_.with_writer_state([&](SharedStore::WriterState& state) { state.stuck.insert(id); });
        continue;
      }
      const Bytes stored = bytes.subspan(record.address.offset, record.address.size);
      copy(stored, std::move(record));
    }
    flush();
    victims_.emplace_back(id, std::move(lock));
    return true;
  }

  void commit() {
    if (victims_.empty()) return;
    writer_.sync();  // Before the commit lock, so that no writer waits for the disk on our account.
    std::ranges::stable_sort(moves_, {}, [](const Move& move) -> const std::string& { return move.from.key; });
    IndexWrite write(store_, patience_);
    for (auto first = moves_.begin(), end = first; first != moves_.end(); first = end) {
      end = std::find_if(first, moves_.end(), [&](const Move& move) { return move.from.key != first->from.key; });
      swap_addresses(write, {first, end});
    }
    for (auto& [id, lock] : victims_) write.give_segment(id, std::move(lock));
    writer_.publish(write);
    write.commit();
    log(LogLevel::debug, "cleaned {} segments by copying {} bytes", victims_.size(), writer_.bytes_written());
  }

 private:
  struct Move {
    LiveRecord from;
    index::Address to;
  };

  // Unverified: a damaged record stays damaged, and is reported where it is read.
  void copy(Bytes bytes, LiveRecord record) {
    const index::Address in_buffer{0, buffer_.size(), record.address.size};
    moves_.push_back({std::move(record), in_buffer});
    buffer_.insert(buffer_.end(), bytes.begin(), bytes.end());
    if (buffer_.size() >= copy_buffer_bytes) flush();
  }

  void flush() {
    if (buffer_.empty()) return;
    writer_.prepare(1);
    const index::Address start = writer_.append(buffer_);
    for (; written_moves_ < moves_.size(); ++written_moves_) {
      moves_[written_moves_].to.segment = start.segment;
      moves_[written_moves_].to.offset += start.offset;
    }
    buffer_.clear();
  }

  /// For the records of one chunk. One that was freed since it was copied has no user, and its copy is born dead.
  static void swap_addresses(IndexWrite& write, std::span<const Move> moves) {
    std::map<index::Address, index::Address> targets;
    for (const Move& move : moves) targets.emplace(move.from.address, move.to);
    std::vector<std::tuple<std::string, Generation, index::Address>> pointing;
    for_each_user(write.transaction, moves[0].from.key, [&](const RecordUser& user) {
      if (targets.contains(user.address)) pointing.emplace_back(user.stored_key, user.death, user.address);
    });
    std::set<index::Address> moved;
    for (const auto& [stored_key, death, from] : pointing) {
      rewrite_version(write.transaction, Table::chunks, stored_key, death, index::encode(targets.at(from)));
      if (!moved.insert(from).second) continue;
      write.drop_live(from);
      write.add_live(targets.at(from));
    }
  }

  SharedStore& store_;
  const Patience& patience_;
  SegmentWriter writer_;
  std::vector<std::pair<Id, Lock>> victims_;
  std::vector<Move> moves_;
  std::size_t written_moves_ = 0;
  std::vector<std::byte> buffer_;
};

/// Cleans candidates in order for as long as `go_on`, which is shown each one that was taken, returns true.
void clean(SharedStore& store, const Patience& patience, const std::vector<Candidate>& candidates,
           FunctionRef<bool(const Candidate&)> go_on) {
  std::optional<Cleaning> cleaning(std::in_place, store, patience);
  for (const Candidate& candidate : candidates) {
    if (cleaning->is_full()) {
      cleaning->commit();
      cleaning.emplace(store, patience);
    }
    if (patience.check_interrupt) patience.check_interrupt();
    if (cleaning->add(candidate.id) && !go_on(candidate)) break;
  }
  cleaning->commit();
}

}  // namespace

void clean_as_needed(SharedStore& store, const Patience& patience, std::uint64_t turnover_bytes) {
  const index::Header header = IndexRead(store).header;
  const auto tolerated =
      tolerated_dead_bytes + static_cast<std::uint64_t>(tolerated_dead_share * static_cast<double>(header.live_bytes));
  std::uint64_t dead = header.segment_bytes - header.live_bytes;
  if (dead <= tolerated) return;

  std::vector<Candidate> candidates = segments_emptiest_first(store);
  std::erase_if(candidates, [](const Candidate& candidate) { return candidate.live_share() >= worth_cleaning_below; });
  std::uint64_t copied = 0;
  clean(store, patience, candidates, [&](const Candidate& taken) {
    dead -= std::min(dead, taken.segment.end - taken.segment.live);
    copied += taken.segment.live;
    return dead > tolerated && copied <= copied_per_turnover * turnover_bytes;
  });
}

void clean_everything(SharedStore& store, const Patience& patience, const ProgressCallback& progress) {
  std::vector<Candidate> candidates = segments_emptiest_first(store);
  const auto is_dense = [](const Candidate& candidate) { return candidate.live_share() >= compact_below; };
  std::erase_if(candidates, [&](const Candidate& candidate) {
    return is_dense(candidate) && candidate.segment.end >= small_segment_bytes;
  });
  if (candidates.size() == 1 && is_dense(candidates[0])) candidates.clear();
  std::uint64_t total = 0;
  for (const Candidate& candidate : candidates) total += candidate.segment.live;
  Tally tally(progress, total);
  clean(store, patience, candidates, [&](const Candidate& taken) {
    tally.add(taken.segment.live);
    return true;
  });
  tally.finish();
}

}  // namespace tstore
