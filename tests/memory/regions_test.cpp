#include <doctest/doctest.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "mmap/file.hpp"
#include "tests/memory/fake_regions.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {

TEST_CASE("an anonymous region starts on a huge page, and discarding a part spares its neighbours") {
  const auto region = anonymous_regions()(mib);
  const std::span bytes(region->data(), mib);
  CHECK(reinterpret_cast<std::uintptr_t>(bytes.data()) % (2 * mib) == 0);
  std::memset(bytes.data(), 7, mib);
  region->discard(bytes.subspan(256, 256));
  region->discard(bytes.subspan(1024, mib - 2048));
  CHECK(std::ranges::count(bytes.first(1024), std::byte{7}) == 1024);
  CHECK(bytes[mib / 2] == std::byte{0});
  CHECK(std::ranges::count(bytes.last(1024), std::byte{7}) == 1024);
}

TEST_CASE("file regions are reserved first, have no name, and report a full disk as NoSpace") {
  const ScratchFolder folder;
  BestFitAllocator allocator(file_regions(folder.path()), {});
  std::uint64_t reserved = 0;
  set_file_hook([&](const FileEvent& event) {
    if (event.call != FileCall::allocate) return 0;
    if (reserved + event.size > 3 * mib) return ENOSPC;
    reserved += event.size;
    return 0;
  });
  const Block* block = allocator.allocate(2 * mib);
  CHECK_THROWS_AS(static_cast<void>(allocator.allocate(2 * mib)), NoSpace);
  set_file_hook({});

  CHECK(reserved == 2 * mib);
  CHECK(list_folder(folder.path()).empty());
  std::memset(block->data, 7, block->size);
  CHECK(block->data[2 * mib - 1] == std::byte{7});
  CHECK(allocator.allocate(2 * mib) != nullptr);
}

TEST_CASE("file regions in a missing folder are NotFound") {
  const ScratchFolder folder;
  BestFitAllocator allocator(file_regions(folder / "missing"), {});
  CHECK_THROWS_AS(static_cast<void>(allocator.allocate(1)), NotFound);
}

}  // namespace tstore::testing
