// Buffers and workspaces under the limits that batch schedulers set.
#include <doctest/doctest.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>

#include "tests/buffers/buffers.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {
namespace {

constexpr std::int64_t mebibyte = 1 << 20;

/// Lowers a limit of this process for as long as it exists.
class Limit {
 public:
  Limit(int resource, rlim_t most) : resource_(resource) {
    getrlimit(resource_, &before_);
    const rlimit lower{most, before_.rlim_max};
    REQUIRE(setrlimit(resource_, &lower) == 0);
  }
  ~Limit() { setrlimit(resource_, &before_); }

 private:
  int resource_;
  rlimit before_{};
};

TEST_CASE("a workspace keeps no descriptor, and a file's buffer one however it grows") {
  const ScratchFolder folder;
  const Limit limit(RLIMIT_NOFILE, 64);
  const Buffer file = Buffer::create_file(folder / "file", DType::int32, 0);
  std::vector<View> kept;
  for (std::int64_t i = 1; i <= 100; ++i) {
    const Workspace workspace({.folder = folder.path(), .limit = 4096});
    kept.push_back(Workspace::Scope(workspace).allocate(DType::int32, 1));
    file.reallocate(i * i);
    kept.push_back(file);
    kept.push_back(Buffer::open_file(folder / "file", DType::int32));
  }
  CHECK(kept.back().size() == 10'000);
}

#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // These reserve terabytes of addresses.

Limit addresses_left(std::int64_t bytes) {
  rlim_t pages_in_use = 0;
  std::ifstream("/proc/self/statm") >> pages_in_use;
  return {RLIMIT_AS, pages_in_use * getpagesize() + bytes};
}

TEST_CASE("a workspace that is short of addresses takes what it needs, and leaves the rest") {
  const ScratchFolder folder;
  WorkspaceOptions options{.limit = std::size_t{1} << 40};
  SUBCASE("in memory") {}
  SUBCASE("in files") { options.folder = folder.path(); }
  const Workspace workspace(options);
  const Limit limit = addresses_left(120 * mebibyte);
  const Workspace::Scope scope(workspace);
  const Buffer buffer = scope.allocate(DType::uint8, 70 * mebibyte);
  CHECK(workspace.reserved_bytes() == 70 * mebibyte);
  CHECK_THROWS_AS(std::ignore = scope.allocate(DType::uint8, 70 * mebibyte), NoSpace);
  CHECK(scope.allocate(DType::uint8, 30 * mebibyte).get<int>(0) == 0);
}

TEST_CASE("a buffer that is short of addresses grows with less to spare, or stays as it was") {
  const ScratchFolder folder;
  constexpr std::int64_t size = 80 * mebibyte;
  for (const Buffer& buffer :
       {Buffer::allocate(DType::uint8, size), Buffer::create_file(folder / "file", DType::uint8, size)}) {
    buffer.put(size - 1, 7);
    const Limit limit = addresses_left(100 * mebibyte);
    buffer.reallocate(size + 1);
    CHECK_THROWS(buffer.reallocate(4 * size));
    CHECK(ints(buffer.view(size - 1, 2)) == Ints{7, 0});
  }
  CHECK(file_size(folder / "file") == size + 1);
}

#endif

}  // namespace
}  // namespace tstore::testing
