#include "buffers/memory/scratch.hpp"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <random>
#include <thread>

#include "buffers/memory/poison.hpp"
#include "mmap/paging.hpp"
#include "tests/memory/fake_regions.hpp"

namespace tstore::testing {
namespace {

std::int64_t bytes_in_use() { return dump_chunk_memory().stats.bytes_in_use; }

Scratch filled(std::size_t size, int value) {
  Scratch scratch = make_scratch(size);
  std::memset(scratch.get(), value, size);
  return scratch;
}

bool holds(const Scratch& scratch, std::size_t size, int value) {
  return std::all_of(scratch.get(), scratch.get() + size, [&](std::byte byte) { return byte == std::byte(value); });
}

}  // namespace

TEST_CASE("scratch shows in the dump until its last owner is gone") {
  CHECK(make_scratch(0) == nullptr);
  CHECK_THROWS_AS(static_cast<void>(make_scratch(SIZE_MAX)), std::bad_alloc);
  CHECK_THROWS_AS(static_cast<void>(make_scratch(std::size_t{1} << 60)), std::bad_alloc);
  std::shared_ptr<const std::byte[]> shared = filled(1000, 5);
  const MemoryDump dump = dump_chunk_memory();
  const auto chunk = std::ranges::find(dump.chunks, true, &MemoryChunk::in_use);
  REQUIRE(chunk != dump.chunks.end());
  CHECK(chunk->address == reinterpret_cast<std::uintptr_t>(shared.get()));
  CHECK(shared[999] == std::byte{5});
  shared.reset();
  CHECK(bytes_in_use() == 0);
}

TEST_CASE("threads never get the same scratch") {
  std::atomic<int> damaged = 0;
  const auto work = [&](int id) {
    std::mt19937 random(id);
    std::array<std::pair<Scratch, std::size_t>, 4> held;
    for (int step = 0; step < 20'000; ++step) {
      auto& [scratch, size] = held[random() % held.size()];
      damaged += holds(scratch, size, id) ? 0 : 1;
      scratch.reset();
      size = 200 * (1 + random() % 3);
      scratch = filled(size, id);
    }
  };
  { const std::array threads{std::jthread(work, 1), std::jthread(work, 2), std::jthread(work, 3)}; }
  CHECK(damaged == 0);
  CHECK(bytes_in_use() == 0);
}

TEST_CASE("a forked child reads and frees inherited scratch, and starts its own pool") {
  Scratch inherited = filled(5000, 1);
  const pid_t child = fork();
  REQUIRE(child != -1);
  if (child == 0) {
    const Scratch own = filled(5000, 2);
    const bool intact = holds(inherited, 5000, 1);
    inherited[0] = std::byte{3};
    inherited.reset();
    const AllocatorStats stats = dump_chunk_memory().stats;
    _exit(intact && holds(own, 5000, 2) && stats.num_allocs == 1 && stats.bytes_in_use >= 5000 ? 0 : 1);
  }
  int status = -1;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  CHECK(holds(inherited, 5000, 1));
}

TEST_CASE("idle scratch leaves memory, even while blocks among it live") {
  std::vector<Scratch> blocks(160);
  for (Scratch& block : blocks) block = filled(mib, 9);
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    if (i % 10 != 0) blocks[i].reset();
  }
  std::size_t idle = 0;
  for (const MemoryChunk& chunk : dump_chunk_memory().chunks) {
    const auto* start = reinterpret_cast<const std::byte*>(chunk.address);  // NOLINT(performance-no-int-to-ptr)
    for (std::int64_t offset = 0; !chunk.in_use && offset < chunk.size; offset += page_bytes) {
      idle += is_resident(start + offset) ? page_bytes : 0;
    }
  }
  // Huge pages round the 64 MiB up, at the end of each of the few regions.
  CHECK(idle < 80 * mib);
  for (std::size_t i = 0; i < blocks.size(); i += 10) CHECK(holds(blocks[i], mib, 9));
}

#ifdef TSTORE_ADDRESS_SANITIZER
TEST_CASE("scratch is poisoned past the request and once freed") {
  for (const std::size_t size : Sizes{1, 1001, 1001, 65536, 2 * mib}) {
    Scratch scratch = make_scratch(size);
    const Scratch neighbour = make_scratch(size);
    std::byte* start = scratch.get();
    CHECK(__asan_region_is_poisoned(start, size) == nullptr);
    CHECK(__asan_address_is_poisoned(start + size) == 1);
    scratch.reset();
    CHECK(__asan_address_is_poisoned(start) == 1);
  }
}
#endif

}  // namespace tstore::testing
