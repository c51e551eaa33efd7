// Files, locks, mappings and the thread pool.
#include <doctest/doctest.h>

#include <atomic>

#include <linux/magic.h>
#include <fstream>
#include "mmap/base/checksum.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/base/parallel.hpp"
#include "mmap/filesystem.hpp"
#include "mmap/mapping.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore {
namespace {

TEST_CASE("the checksum is XXH3") {
  // From the xxhash package for Python.
  CHECK(checksum({}) == 0x2D06800538D394C2);
  CHECK(checksum(bytes_of(std::string(5000, 'x')), 7) == 0x2F0AC8B060217E69);
}

TEST_CASE("failures of the system become the matching errors, and name the file") {
  const testing::ScratchFolder folder;
  CHECK_THROWS_WITH_AS(File(folder / "absent", File::Access::read), doctest::Contains("absent"), NotFound);
  const File file(folder / "f", File::Access::create_new);
  CHECK_THROWS_AS(File(folder / "f", File::Access::create_new), Exists);
  std::array<std::byte, 1> byte{};
  CHECK_THROWS_AS(file.read(0, byte), Corrupt);
  CHECK_THROWS_AS(file.allocate({0, 1ULL << 60}), NoSpace);
  CHECK(file.status().disk_bytes == 0);
}

TEST_CASE("locks belong to a descriptor, and a mapping keeps them after it is closed") {
  const testing::ScratchFolder folder;
  std::optional<File> holder(std::in_place, folder / "f", File::Access::create_new);
  const File other(folder / "f", File::Access::write);
  REQUIRE(holder->try_lock(5, LockKind::shared));
  CHECK_FALSE(holder->find_lock({0, 10}).has_value());
  CHECK(other.find_lock({0, 10})->offset == 5);
  std::optional<Mapping> mapping(std::in_place, *holder, 1, Mapping::Access::read);
  holder.reset();
  CHECK_FALSE(other.try_lock(5, LockKind::exclusive));
  mapping.reset();
  CHECK(other.try_lock(5, LockKind::exclusive));
}

TEST_CASE("two mappings of one file are known to share bytes") {
  const testing::ScratchFolder folder;
  const File file(folder / "f", File::Access::create_new);
  file.allocate({0, 100});
  const Mapping first(file, 100, Mapping::Access::write);
  const Mapping second(file, 100, Mapping::Access::read);
  const Mapping unrelated(File::temporary(folder.path()), 100, Mapping::Access::read);
  first.data()[9] = std::byte{1};
  CHECK(second.data()[9] == std::byte{1});
  CHECK(share_bytes(first.bytes().first(10), second.bytes().subspan(9)));
  CHECK_FALSE(share_bytes(first.bytes().first(10), second.bytes().subspan(10)));
  CHECK_FALSE(share_bytes(first.bytes(), unrelated.bytes()));
}

TEST_CASE("parallel_for runs each task once, also when nested, and passes an exception on") {
  std::vector<int> runs(1000);
  parallel_for(10, 4, [&](std::size_t i) { parallel_for(100, 4, [&](std::size_t j) { ++runs[100 * i + j]; }); });
  CHECK(runs == std::vector(1000, 1));
  const auto fail_once = [](std::size_t i) {
    if (i == 500) throw Busy("task 500");
  };
  CHECK_THROWS_AS(parallel_for(1000, 4, fail_once), Busy);
}

TEST_CASE("a CPU quota is the least of a group's and its ancestors', in both versions of control groups") {
  const testing::ScratchFolder folder;
  const auto put = [&](const Path& name, const char* text) {
    std::filesystem::create_directories((folder.path() / name).parent_path());
    std::ofstream(folder.path() / name) << text;
  };
  put("version_2", "0::/jobs/7\n");
  put("groups/jobs/7/cpu.max", "max 100000\n");
  CHECK_FALSE(cpu_quota(folder / "version_2", folder / "groups").has_value());
  put("groups/jobs/cpu.max", "250000 100000\n");
  CHECK(cpu_quota(folder / "version_2", folder / "groups") == 3);
  put("version_1", "5:cpuset:/other\n4:cpu,cpuacct:/docker/1\n");
  put("groups/cpu/cpu.cfs_quota_us", "50000\n");
  put("groups/cpu/cpu.cfs_period_us", "100000\n");
  CHECK(cpu_quota(folder / "version_1", folder / "groups") == 1);
}

TEST_CASE("cluster filesystems count as a network, and so does FUSE unless it is known to be local") {
  CHECK(network_filesystem(0x0BD00BD0, "") == "Lustre");
  CHECK(network_filesystem(0x47504653, "") == "GPFS");
  CHECK(network_filesystem(CEPH_SUPER_MAGIC, "") == "CephFS");
  CHECK(network_filesystem(V9FS_MAGIC, "") == "9p");
  CHECK(network_filesystem(FUSE_SUPER_MAGIC, "fuse.sshfs") == "FUSE");
  CHECK_FALSE(network_filesystem(FUSE_SUPER_MAGIC, "fuseblk").has_value());
  CHECK_FALSE(network_filesystem(EXT4_SUPER_MAGIC, "").has_value());
}

}  // namespace
}  // namespace tstore
