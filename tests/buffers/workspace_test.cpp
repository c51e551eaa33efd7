// Workspaces and their scopes.
#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>

#include "mmap/file.hpp"
#include "tests/buffers/buffers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {
namespace {

using Scope = Workspace::Scope;
constexpr std::int64_t mebibyte = 1 << 20;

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
  CHECK(workspace.reserved_bytes() == 2 * mebibyte);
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
  const Workspace workspace({.limit = 8 * mebibyte});
  std::ignore = Scope(workspace).allocate(DType::uint8, 1);
  CHECK(Scope(workspace).allocate(DType::uint8, 7 * mebibyte).size() == 7 * mebibyte);
}

TEST_CASE("a file-backed workspace reserves disk space and leaves no file") {
  const ScratchFolder folder;
  const Workspace workspace({.folder = folder.path()});
  const Scope scope(workspace);
  const Buffer buffer = scope.allocate(DType::int32, 1000);
  buffer.fill(6);
  CHECK(is_empty(folder.path()));
  set_file_hook([](const FileEvent& event) { return event.call == FileCall::allocate ? ENOSPC : 0; });
  CHECK_THROWS_AS(buffer.reallocate(mebibyte), NoSpace);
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
  const pid_t child = fork();
  if (child == 0) {
    bool refused = false;
    try {
      buffer.fill(3);
    } catch (const Expired&) {
      refused = !buffer.in_scope();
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

}  // namespace
}  // namespace tstore::testing
