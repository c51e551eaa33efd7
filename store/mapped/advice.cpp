#include "store/mapped/advice.hpp"

#include "mmap/paging.hpp"

namespace tstore {
namespace {

constexpr std::int64_t window_bytes = 64 << 20;
constexpr std::int64_t long_scan_bytes = 16 << 20;
constexpr std::int64_t max_window_runs = 16384;
// Reading over a gap this small is faster than making another request.
constexpr std::int64_t max_gap_bytes = 16 << 10;
constexpr std::int64_t max_probes = 8;
constexpr std::int64_t pages_per_probe = 16;
constexpr std::int64_t trusted_pages_per_probe = 1024;
constexpr unsigned trusted_streak = 32;
/// How many probes in a row this thread has found warm. They cost a fifth of a small read's time, so it then makes
/// fewer.
thread_local unsigned warm_streak = 0;

bool probe_finds_cold(const Mapping& mapping, const std::byte* address) {
  warm_streak = mapping.is_resident(address) ? std::min(warm_streak + 1, trusted_streak) : 0;
  return warm_streak == 0;
}

bool is_small_read_cold(const Mapping& mapping, const std::byte* address) {
  constexpr unsigned reads_per_probe = 8;
  thread_local unsigned reads = 0;
  return (warm_streak < trusted_streak || ++reads % reads_per_probe == 0) && probe_finds_cold(mapping, address);
}

/// A piece seen as equal runs of file bytes, each dense enough to be read whole.
class Runs {
 public:
  Runs(const Piece& piece, std::size_t item_size)
      : piece_(piece), outer_(piece.loops()), bytes_(static_cast<std::int64_t>(item_size)) {
    while (!outer_.empty() && !outer_.back().listed() && outer_.back().chunk.stride <= bytes_ + max_gap_bytes) {
      bytes_ += (outer_.back().count - 1) * outer_.back().chunk.stride;
      outer_ = outer_.first(outer_.size() - 1);
    }
    for (const Piece::Loop& loop : outer_) count_ *= loop.count;
  }

  [[nodiscard]] std::int64_t count() const { return count_; }
  [[nodiscard]] std::int64_t bytes() const { return bytes_; }
  [[nodiscard]] Bytes run(Bytes elements, std::int64_t number) const {
    std::int64_t offset = piece_.chunk_offset;
    for (auto loop = outer_.rbegin(); loop != outer_.rend(); number /= loop->count, ++loop)
      offset += loop->chunk[number % loop->count];
    return elements.subspan(offset, bytes_);
  }

  [[nodiscard]] bool is_cold(const MappedElements& mapped) const {
    const std::int64_t pages = count_ * (bytes_ / static_cast<std::int64_t>(page_bytes) + 1);
    // A read of a page or two could not gain what a probe costs.
    if (pages <= 2) return false;
    if (pages < pages_per_probe) return is_small_read_cold(*mapped.mapping, &run(mapped.bytes, count_ / 2)[bytes_ / 2]);
    const std::int64_t per_probe = warm_streak < trusted_streak ? pages_per_probe : trusted_pages_per_probe;
    const std::int64_t probes = std::min(pages / per_probe + 1, max_probes);
    for (std::int64_t probe = 0; probe < probes; ++probe) {
      const auto share = [&](std::int64_t total) { return total / (2 * probes) * (2 * probe + 1); };
      const std::int64_t number = count_ >= 2 * probes ? share(count_) : probe % count_;
      if (probe_finds_cold(*mapped.mapping, &run(mapped.bytes, number)[share(bytes_)])) return true;
    }
    return false;
  }

 private:
  const Piece& piece_;
  std::span<const Piece::Loop> outer_;
  std::int64_t bytes_;
  std::int64_t count_ = 1;
};

void advise(const MappedElements& mapped, const Runs& runs) {
  // On the whole mapping, since advice on parts would split it into ever more kernel areas.
  if (std::cmp_greater_equal(runs.bytes(), 2 * huge_page_bytes)) return prefer_huge_pages(mapped.mapping->bytes());
  ReadAhead ahead;
  for (std::int64_t number = 0; number < runs.count(); ++number) ahead.add(runs.run(mapped.bytes, number));
}

}  // namespace

void advise_small_read(const Mapping& mapping, Bytes run) {
  if (run.size() > 2 * page_bytes && is_small_read_cold(mapping, &run[run.size() / 2])) ReadAhead().add(run);
}

void for_each_advised_window(const MappedElements& mapped, const Piece& piece, std::size_t item_size,
                             FunctionRef<void(const Piece&)> visit) {
  piece.split(window_bytes / static_cast<std::int64_t>(item_size), [&](const Piece& window) {
    const Runs runs(window, item_size);
    if (!runs.is_cold(mapped)) return visit(window);
    const std::int64_t runs_at_once = std::clamp<std::int64_t>(window_bytes / runs.bytes(), 1, max_window_runs);
    window.split(window.elements() / runs.count() * runs_at_once, [&](const Piece& part) {
      const Runs wanted(part, item_size);
      advise(mapped, wanted);
      const ParallelLoad load(wanted.count() == 1 && wanted.bytes() >= long_scan_bytes ? wanted.run(mapped.bytes, 0)
                                                                                       : Bytes());
      visit(part);
    });
  });
}

}  // namespace tstore
