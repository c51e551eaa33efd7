#include "mmap/base/machine.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <fstream>

#include "mmap/base/checksum.hpp"
#include "mmap/base/wire.hpp"

namespace tstore {
namespace {

using Path = std::filesystem::path;

/// Version 2 of control groups has both numbers in one file, and version 1 a file for each. "max" and -1 set no quota.
std::optional<unsigned> quota_of(const Path& group) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<unsigned>((quota + period - 1) / period);
}

}  // namespace

std::optional<std::uint64_t> address_space_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

std::optional<unsigned> cpu_quota(const Path& membership, const Path& groups) {
  std::optional<unsigned> least;
  std::ifstream lines(membership);
  std::string number;
  std::string controllers;
  std::string name;
  while (std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, name)) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    // Each ancestor's quota binds too, and a container may show its own group as the root.
    for (Path group = Path(name).relative_path();; group = group.parent_path()) {
      const auto cores = quota_of(groups / (controllers.empty() ? "" : "cpu") / group);
      if (cores && (!least || cores < least)) least = cores;
      if (group.empty()) break;
    }
  }
  return least;
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  if (getentropy(&number, sizeof number) != 0) fail_system(errno, "get", "a random number");
  return number;
}

std::uint64_t this_boot() {
  // Not a guarded static, whose lock a forked child could inherit held.
  static constinit std::atomic<std::uint64_t> known{0};
  if (known != 0) return known;
  constexpr const char* source = "/proc/sys/kernel/random/boot_id";
  std::string uuid;
  if (!(std::ifstream(source) >> uuid)) fail<IoError>("cannot read '{}'", source);
  return known = checksum(bytes_of(uuid)) | 1;
}

}  // namespace tstore
