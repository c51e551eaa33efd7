#include <doctest/doctest.h>

#include "tests/memory/fake_regions.hpp"

namespace tstore::testing {

TEST_CASE_FIXTURE(FakeRegions, "an unused allocator has 21 empty bins, and nothing is allocated for a size of 0") {
  BestFitAllocator allocator(source(), {.name = "unused"});
  CHECK(allocator.allocate(0) == nullptr);
  allocator.free(nullptr);
  MemoryDump expected{.allocator_name = "unused"};
  for (int bin = 0; bin <= 20; ++bin) expected.bins.push_back({.bin = bin});
  CHECK(allocator.dump() == expected);
  CHECK(given.empty());
}

TEST_CASE_FIXTURE(FakeRegions,
                  "a chunk is split only if half of it, or 128 MiB, or the chosen fraction would be wasted") {
  const auto size_given = [&](std::size_t pool, std::size_t request, double fraction = 0) {
    BestFitAllocator allocator(source(), {.limit = pool, .allow_growth = false, .fragmentation_fraction = fraction});
    return allocator.allocate(request)->size;
  };
  CHECK(size_given(1024, 512) == 512);
  CHECK(size_given(1024, 513) == 1024);
  CHECK(size_given(1024 * mib, 896 * mib) == 896 * mib);
  CHECK(size_given(1024 * mib, 896 * mib + 1) == 1024 * mib);
  CHECK(size_given(4096, 3072, 0.25) == 3072);
  CHECK(size_given(4096, 3073, 0.25) == 4096);
  CHECK(size_given(4096, 4096, 1e-9) == 4096);
}

TEST_CASE_FIXTURE(FakeRegions, "regions double up to the limit, and a full pool has no fragmentation") {
  BestFitAllocator allocator(source(), {.name = "small", .limit = 9 * mib + 100});
  for (const std::size_t size : {2, 4, 3}) CHECK(allocator.allocate(size * mib) != nullptr);
  CHECK(given == Sizes{2 * mib, 4 * mib, 3 * mib});
  CHECK(allocator.stats() == AllocatorStats{3, 9 * mib, 9 * mib, 4 * mib, 0});
  CHECK_THROWS_WITH_AS(static_cast<void>(allocator.allocate(1)),
                       "cannot allocate 1 bytes in 'small': its limit is 9437284 bytes, 9437184 are in use, and the "
                       "largest free run is 0",
                       NoSpace);
}

TEST_CASE_FIXTURE(FakeRegions, "a source that refuses is asked for a tenth less, down to the request") {
  capacity = 1'800'000;
  BestFitAllocator allocator(source(), {.name = "tight"});
  CHECK(allocator.allocate(1'000'000) != nullptr);
  CHECK(given == Sizes{1'698'816});  // After 2,097,152 and 1,887,488.
  capacity = live_bytes;
  CHECK_THROWS_WITH_AS(static_cast<void>(allocator.allocate(1)),
                       "cannot grow 'tight' by 256 bytes: the fake source is full", NoSpace);
}

TEST_CASE_FIXTURE(FakeRegions, "an absurd request fails and leaves no trace") {
  BestFitAllocator allocator(source(), {});
  for (const std::size_t size : {SIZE_MAX, SIZE_MAX / 2, std::size_t{1} << 61, std::size_t{1} << 50}) {
    CHECK_THROWS_AS(static_cast<void>(allocator.allocate(size)), NoSpace);
  }
  CHECK(allocator.allocate(1) != nullptr);
  CHECK(given == Sizes{2 * mib});
}

TEST_CASE_FIXTURE(FakeRegions, "garbage collection trades free regions for a larger one, only if that helps") {
  for (const bool collects : {false, true}) {
    BestFitAllocator allocator(source(), {.limit = 8 * mib, .garbage_collection = collects});
    CHECK(allocator.allocate(2 * mib) != nullptr);
    allocator.free(allocator.allocate(4 * mib));
    CHECK_THROWS_AS(static_cast<void>(allocator.allocate(7 * mib)), NoSpace);
    CHECK(live_bytes == 6 * mib);
    if (collects) {
      CHECK(allocator.allocate(5 * mib)->size == 6 * mib);
      CHECK(live_bytes == 8 * mib);
    } else {
      CHECK_THROWS_AS(static_cast<void>(allocator.allocate(5 * mib)), NoSpace);
    }
  }
  CHECK(live_bytes == 0);
}

TEST_CASE_FIXTURE(FakeRegions, "free regions go back on request, and repeating that does not inflate later ones") {
  BestFitAllocator allocator(source(), {});
  CHECK(allocator.allocate(1) != nullptr);
  for (int round = 0; round < 100; ++round) {
    allocator.free(allocator.allocate(2 * mib));
    CHECK(allocator.release_free_regions() == (round == 0 ? 4 : 2) * mib);
  }
  CHECK(allocator.pool_bytes() == 2 * mib);
  CHECK(live_bytes == 2 * mib);
}

TEST_CASE_FIXTURE(FakeRegions, "memory past the idle limit goes back, but not memory that is used again") {
  BestFitAllocator allocator(source(), {.idle_limit = 8 * mib});
  for (int round = 0; round < 100; ++round) allocator.free(allocator.allocate(3 * mib));
  CHECK(given == Sizes{4 * mib});

  const Block* large = allocator.allocate(9 * mib);
  const Block* small = allocator.allocate(4 * mib);
  allocator.free(large);
  CHECK(live_bytes == 4 * mib);
  allocator.free(small);
  CHECK(live_bytes == 4 * mib);
  CHECK(discarded_bytes == 0);
}

TEST_CASE_FIXTURE(FakeRegions, "idle memory is discarded where a live block holds its region") {
  BestFitAllocator allocator(source(), {.limit = 64 * mib, .allow_growth = false, .idle_limit = 8 * mib});
  CHECK(allocator.allocate(mib) != nullptr);
  allocator.free(allocator.allocate(8 * mib));
  CHECK(discarded_bytes == 0);
  allocator.free(allocator.allocate(9 * mib));
  CHECK(discarded_bytes == 63 * mib);
}

TEST_CASE_FIXTURE(FakeRegions, "clearing the statistics keeps the present use") {
  BestFitAllocator allocator(source(), {});
  CHECK(allocator.allocate(300) != nullptr);
  allocator.free(allocator.allocate(1000));
  CHECK(allocator.stats() == AllocatorStats{2, 512, 1536, 1024, 0});
  allocator.clear_stats();
  CHECK(allocator.stats() == AllocatorStats{0, 512, 512, 0, 0});
}

}  // namespace tstore::testing
