// The allocator against its rules, applied by scanning a list.
#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include "tests/memory/fake_regions.hpp"

namespace tstore::testing {
namespace {

class Model {
 public:
  explicit Model(std::int64_t limit) : limit_(limit) {}

  /// The address, or 0 if there is no room.
  std::uint64_t allocate(std::int64_t requested) {
    const std::int64_t size = (requested + 255) / 256 * 256;
    if (best_fit(size) == runs_.end() && !grow(size)) return 0;
    auto run = best_fit(size);
    if (run->size >= 2 * size || run->size - size >= 128 << 20) {
      run = runs_.insert(run + 1, {run->address + size, run->size - size, run->region}) - 1;
      run->size = size;
    }
    run->requested = requested;
    ++stats_.num_allocs;
    stats_.bytes_in_use += run->size;
    stats_.peak_bytes_in_use = std::max(stats_.peak_bytes_in_use, stats_.bytes_in_use);
    stats_.largest_alloc_size = std::max(stats_.largest_alloc_size, run->size);
    return run->address;
  }

  void free(std::uint64_t address) {
    Run& freed = *std::ranges::find(runs_, address, &Run::address);
    freed.requested = 0;
    stats_.bytes_in_use -= freed.size;
    for (auto run = runs_.end() - 1; run != runs_.begin(); --run) {
      if (run[-1].requested != 0 || run->requested != 0 || run[-1].region != run->region) continue;
      run[-1].size += run->size;
      run = runs_.erase(run);
    }
  }

  [[nodiscard]] MemoryDump dump() const {
    MemoryDump dump{.stats = stats_};
    for (int bin = 0; bin <= 20; ++bin) dump.bins.push_back({.bin = bin});
    std::int64_t largest_free = 0;
    for (const Run& run : runs_) {
      int bin = 20;
      while (run.size < std::int64_t{256} << bin) --bin;
      const bool used = run.requested != 0;
      dump.chunks.push_back({run.address, run.size, run.requested, used ? -1 : bin, used});
      dump.bins[bin].total_bytes_in_bin += run.size;
      dump.bins[bin].total_chunks_in_bin += 1;
      dump.bins[bin].total_bytes_in_use += used ? run.size : 0;
      dump.bins[bin].total_chunks_in_use += used ? 1 : 0;
      if (!used) largest_free = std::max(largest_free, run.size);
    }
    const auto free = static_cast<double>(pool_ - stats_.bytes_in_use);
    if (free > 0)
      dump.stats.fragmentation_metric = static_cast<float>((free - static_cast<double>(largest_free)) / free);
    return dump;
  }

 private:
  struct Run {
    std::uint64_t address;
    std::int64_t size;
    std::uint64_t region;
    std::int64_t requested = 0;
  };

  std::vector<Run>::iterator best_fit(std::int64_t size) {
    auto best = runs_.end();
    for (auto run = runs_.begin(); run != runs_.end(); ++run) {
      if (run->requested == 0 && run->size >= size && (best == runs_.end() || run->size < best->size)) best = run;
    }
    return best;
  }

  bool grow(std::int64_t size) {
    const std::int64_t available = (limit_ - pool_) / 256 * 256;
    if (size > available) return false;
    const bool doubles = next_ < size;
    while (next_ < size) next_ *= 2;
    const std::int64_t region = std::min(next_, available);
    if (!doubles) next_ *= 2;
    pool_ += region;
    const std::uint64_t address = FakeRegions().lowest - pool_;
    runs_.insert(runs_.begin(), {address, region, address});
    return true;
  }

  std::int64_t limit_;
  std::int64_t pool_ = 0;
  std::int64_t next_ = 2 << 20;
  std::vector<Run> runs_;
  AllocatorStats stats_;
};

}  // namespace

TEST_CASE("random allocations and frees give the model's addresses, refusals and dumps") {
  int refusals = 0;
  for (unsigned seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    std::mt19937_64 random(seed);
    const unsigned size_bits = 11 + seed;
    const std::int64_t limit = std::int64_t{3'000'001} << (seed / 2);
    FakeRegions regions;
    BestFitAllocator allocator(regions.source(), {.limit = static_cast<std::size_t>(limit)});
    Model model(limit);
    std::vector<const Block*> live;
    for (int step = 0; step < 1000; ++step) {
      if (random() % 100 < live.size()) {
        std::swap(live[random() % live.size()], live.back());
        model.free(address_of(live.back()));
        allocator.free(live.back());
        live.pop_back();
      } else {
        const std::size_t most = std::size_t{2} << random() % size_bits;
        const std::size_t size = 1 + random() % most;
        if (const std::uint64_t expected = model.allocate(static_cast<std::int64_t>(size))) {
          REQUIRE(address_of(live.emplace_back(allocator.allocate(size))) == expected);
        } else {
          REQUIRE_THROWS_AS(static_cast<void>(allocator.allocate(size)), NoSpace);
          ++refusals;
        }
      }
      REQUIRE(allocator.dump() == model.dump());
    }
  }
  CHECK(refusals > 0);
}

}  // namespace tstore::testing
