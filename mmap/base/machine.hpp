// What this machine, and whoever started the process, allow it.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tstore {

/// The bytes that `ulimit -v` lets the process map in all, if it sets a limit.
[[nodiscard]] std::optional<std::uint64_t> address_space_limit();

/// How many cores' worth of time, rounded up, the process's control groups allow, if they set a quota.
[[nodiscard]] std::optional<unsigned> cpu_quota(const std::filesystem::path& membership = "/proc/self/cgroup",
                                                const std::filesystem::path& groups = "/sys/fs/cgroup");

/// From the kernel, since forked processes would share a generator's state. Throws IoError.
[[nodiscard]] std::uint64_t random_number();

/// Differs after each reboot, and is never 0. Throws IoError.
[[nodiscard]] std::uint64_t this_boot();

}  // namespace tstore
