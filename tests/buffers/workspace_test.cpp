// Workspaces and their scopes.
#include <doctest/doctest.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <random>

#include "mmap/file.hpp"
#include "tests/buffers/buffers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {
namespace {

using Scope = Workspace::Scope;
constexpr std::int64_t mib = 1 << 20;

TEST_CASE("each scope has the next generation and reuses the memory") {
  const Workspace workspace;
  CHECK(workspace.generation() == 0);
  CHECK(workspace.reserved_bytes() == 0);
  const std::byte* first = nullptr;
  for (std::uint64_t cycle = 1; cycle <= 3; ++cycle) {
    const Scope scope(workspace);
    const Buffer view = scope.allocate(DType::float32, 1000).view(0, 10);
    if (cycle == 1) first = view.data();
    CHECK(view.data() == first);
    CHECK(scope.generation() == cycle);
    CHECK(view.generation() == cycle);
    CHECK(view.attached());
    CHECK(view.workspace() == workspace);
    CHECK(view.workspace() != Workspace());
  }
  CHECK(workspace.generation() == 3);
  CHECK(workspace.reserved_bytes() == 2 * mib);
  workspace.trim();
  CHECK(workspace.reserved_bytes() == 0);
}

TEST_CASE("a buffer is expired after its scope, also once the next has begun") {
  const Workspace workspace;
  std::optional<Scope> scope(workspace);
  const Buffer buffer = scope->allocate(DType::int32, 4);
  const Buffer view = buffer.view(1, 2);
  buffer.fill(7);
  const Buffer copy = view.dup();
  // Enough others come and go for the scope to prune its list.
  for (int i = 0; i < 100; ++i) std::ignore = scope->allocate(DType::int32, i);
  scope.emplace(workspace);
  CHECK_FALSE(view.in_scope());
  CHECK(view.generation() == 1);
  CHECK(workspace.stats().bytes_in_use == 0);
  for (const auto& call : all_calls(view)) CHECK_THROWS_AS(call(), Expired);
  CHECK_THROWS_AS(buffer.reallocate(9), Expired);
  CHECK(ints(copy) == Ints{7, 7});
}

TEST_CASE("an inner scope ends only its own buffers") {
  const Workspace workspace;
  const Scope outer(workspace);
  std::optional<Scope> inner(workspace);
  const Buffer brief = inner->allocate(DType::int32, 2);
  const Buffer lasting = outer.allocate(DType::int32, 2);
  inner.reset();
  CHECK_FALSE(brief.in_scope());
  lasting.fill(1);
  CHECK(ints(lasting) == Ints{1, 1});
}

TEST_CASE("a View keeps its memory from reuse, and outlives the workspace") {
  std::optional<View> kept;
  {
    const Workspace workspace;
    for (const int value : {1, 2}) {
      const Scope scope(workspace);
      const Buffer buffer = scope.allocate(DType::int32, 2);
      buffer.fill(value);
      if (!kept) kept = buffer;
    }
  }
  CHECK(kept->to_vector<std::int32_t>() == Ints{1, 1});
}

TEST_CASE("a buffer grows within its workspace, and frees its old memory") {
  const Workspace workspace;
  const Scope scope(workspace);
  scope.allocate(DType::int32, 5000).fill(-1);
  const Buffer buffer = scope.allocate(DType::int32, 2);
  buffer.fill(4);
  buffer.reallocate(1024);
  Ints expected(1024);
  expected[0] = expected[1] = 4;
  CHECK(ints(buffer) == expected);
  CHECK(workspace.stats().bytes_in_use == 4096);
  CHECK_FALSE(buffer.closeable());
  CHECK_THROWS_AS(buffer.close(), InvalidArgument);
  buffer.destroy();
  CHECK(workspace.stats().bytes_in_use == 0);
}

TEST_CASE("a workspace reports its bins and fragmentation") {
  const Workspace workspace({.name = "layers", .limit = 8192});
  const Scope scope(workspace);
  const Buffer hole = scope.allocate(DType::uint8, 1024);
  const Buffer used = scope.allocate(DType::uint8, 1000);
  hole.destroy();
  const MemoryDump dump = workspace.dump();
  CHECK(dump.allocator_name == "layers");
  CHECK(dump.bins[2] == BinSummary{2, 1024, 2048, 1, 2});
  CHECK(dump.bins[4] == BinSummary{4, 0, 6144, 0, 1});
  CHECK(workspace.stats().fragmentation_metric == doctest::Approx(1.0 / 7));
  CHECK_THROWS_WITH_AS(std::ignore = scope.allocate(DType::uint8, 7000), doctest::Contains("layers"), NoSpace);
}

TEST_CASE("a free region does not stand in the way of a request within the limit") {
  const Workspace workspace({.limit = 8 * mib});
  std::ignore = Scope(workspace).allocate(DType::uint8, 1);
  CHECK(Scope(workspace).allocate(DType::uint8, 7 * mib).size() == 7 * mib);
}

TEST_CASE("a file-backed workspace reserves disk space and leaves no file") {
  const ScratchFolder folder;
  const Workspace workspace({.folder = folder.path()});
  const Scope scope(workspace);
  const Buffer buffer = scope.allocate(DType::int32, 1000);
  buffer.fill(6);
  CHECK(is_empty(folder.path()));
  set_file_hook([](const FileEvent& event) { return event.call == FileCall::allocate ? ENOSPC : 0; });
  CHECK_THROWS_AS(buffer.reallocate(mib), NoSpace);
  set_file_hook({});
  CHECK(ints(buffer) == Ints(1000, 6));
  CHECK_THROWS_AS(std::ignore = Scope(Workspace({.folder = folder / "absent"})).allocate(DType::int32, 1), NotFound);
}

TEST_CASE("a forked child neither uses nor allocates in its parent's files") {
  const ScratchFolder folder;
  const Workspace workspace({.folder = folder.path()});
  const Scope scope(workspace);
  const Buffer buffer = scope.allocate(DType::int32, 2);
  buffer.fill(1);
  const View view = buffer;
  const pid_t child = fork();
  if (child == 0) {
    bool refused = false;
    try {
      buffer.fill(3);
    } catch (const Expired&) {
      refused = !buffer.in_scope() && !view.writable();
    }
    buffer.destroy();
    scope.allocate(DType::int32, 2).fill(2);
    _exit(refused ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
  CHECK(ints(buffer) == Ints{1, 1});
}

struct EitherKind {
  EitherKind() {
    SUBCASE("in memory") {}
    SUBCASE("in files") { options.folder = folder.path(); }
  }
  ScratchFolder folder;
  WorkspaceOptions options{.limit = 10 * mib};
};

TEST_CASE_FIXTURE(EitherKind, "a few bytes and most of the limit fit together, in either order") {
  for (const auto& [first, second] : {std::pair<std::int64_t, std::int64_t>{4, 9 * mib}, {9 * mib, 4}}) {
    const Workspace workspace(options);
    const Scope scope(workspace);
    const Buffer held = scope.allocate(DType::uint8, first);
    held.put(first - 1, 7);
    const Buffer added = scope.allocate(DType::uint8, second);
    added.fill(1);
    CHECK(held.get<int>(first - 1) == 7);
    CHECK(workspace.reserved_bytes() <= 10 * mib);
    CHECK_THROWS_AS(std::ignore = scope.allocate(DType::uint8, mib), NoSpace);
  }
}

TEST_CASE_FIXTURE(EitherKind, "the pages that a workspace trades for a new region go back to the system") {
  const Workspace workspace(options);
  const Scope scope(workspace);
  const Buffer small = scope.allocate(DType::uint8, 4);
  scope.allocate(DType::uint8, mib).fill(1);
  std::ignore = scope.allocate(DType::uint8, 9 * mib);
  std::vector<unsigned char> resident(mib / getpagesize());
  REQUIRE(mincore(const_cast<std::byte*>(small.data()) + getpagesize(), mib, resident.data()) == 0);
  CHECK(std::ranges::count(resident, 0) == std::ssize(resident));
}

TEST_CASE_FIXTURE(EitherKind, "whatever came before, a request within the limit gets zeros that are its own") {
  constexpr std::int64_t limit = mib;
  options.limit = limit;
  const Workspace workspace(options);
  const Scope scope(workspace);
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<std::pair<Buffer, int>> live;
  const auto holds = [](const Buffer& buffer, int value) { return ints(buffer) == Ints(buffer.size(), value); };
  for (int mark = 1; mark <= 1500; ++mark) {
    // Each buffer may hold the rest of a page at either end.
    std::int64_t room = limit;
    for (const auto& [buffer, value] : live) room -= 4 * buffer.size() + 2 * getpagesize();
    if (room >= 4 && random() % 5 < 3) {
      const std::int64_t size = room / 4 >> random() % 12;
      const Buffer& buffer = live.emplace_back(scope.allocate(DType::int32, size), mark).first;
      REQUIRE(holds(buffer, 0));
      buffer.fill(mark);
      REQUIRE(workspace.reserved_bytes() <= limit);
    } else if (!live.empty()) {
      std::swap(live[random() % live.size()], live.back());
      REQUIRE(holds(live.back().first, live.back().second));
      live.pop_back();
    }
  }
  live.clear();
  CHECK(workspace.stats().bytes_in_use == 0);
  workspace.trim();
  CHECK(workspace.reserved_bytes() == 0);
}

TEST_CASE_FIXTURE(EitherKind, "a workspace takes its initial size at once, in one piece") {
  options.initial_size = 10 * mib;
  const Workspace workspace(options);
  CHECK(workspace.reserved_bytes() == 10 * mib);
  const Scope scope(workspace);
  const Buffer small = scope.allocate(DType::uint8, 4);
  CHECK(scope.allocate(DType::uint8, 10 * mib - 256).data() == small.data() + 256);
  ++options.initial_size;
  CHECK_THROWS_AS(Workspace{options}, InvalidArgument);
}

}  // namespace
}  // namespace tstore::testing
