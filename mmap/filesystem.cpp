#include "mmap/filesystem.hpp"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <fstream>
#include <sstream>

namespace tstore {
namespace {

constexpr std::uint32_t fuse_magic = 0x65735546;

std::uint32_t magic_of(const Path& path) {
  struct statfs disk {};
  while (statfs(path.c_str(), &disk) != 0) {
    if (errno != EINTR) fail_system(errno, "examine", path.native());
  }
  return static_cast<std::uint32_t>(disk.f_type);
}

/// Empty if it is unknown.
std::string mount_type_of(const Path& path) {
  const std::uint64_t device = status_of(path).value_or(FileStatus{}).identity.device;
  const std::string wanted = fmt::format("{}:{}", major(device), minor(device));
  std::ifstream mounts("/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    std::istringstream fields(line);
    std::string field;
    if (!(fields >> field >> field >> field) || field != wanted) continue;
    while (fields >> field && field != "-") {
    }
    if (fields >> field) return field;
  }
  return {};
}

}  // namespace

bool is_on_overlay(const Path& path) { return magic_of(path) == OVERLAYFS_SUPER_MAGIC; }

std::optional<std::string_view> network_filesystem(const Path& path) {
  const std::uint32_t magic = magic_of(path);
  return network_filesystem(magic, magic == fuse_magic ? mount_type_of(path) : "");
}

std::optional<std::string_view> network_filesystem(std::uint32_t magic, std::string_view mount_type) {
  switch (magic) {
    case 0x6969: return "NFS";
    case 0x517B:
    case 0xFE534D42:
    case 0xFF534D42: return "SMB";
    case 0x0BD00BD0: return "Lustre";
    case 0x47504653: return "GPFS";
    case 0x00C36400: return "CephFS";
    case 0x01021997: return "9p";
    case 0x19830326: return "BeeGFS";
    case 0xAAD7AAEA: return "PanFS";
    case 0x20030528: return "OrangeFS";
    case 0x18031977: return "WekaFS";
    case 0x01161970: return "GFS2";
    case 0x7461636F: return "OCFS2";
    case 0x5346414F:
    case 0x6B414653: return "AFS";
    case 0x73757245: return "Coda";
    case 0x786F4256: return "a VirtualBox shared folder";
    case 0xBACBACBC: return "a VMware shared folder";
    case 0x7C7C6673: return "a Parallels shared folder";
    case fuse_magic:
      // Anything may be behind FUSE, except that these two are a local disk and a rootless container's own files.
      if (mount_type.starts_with("fuseblk") || mount_type == "fuse.fuse-overlayfs") return std::nullopt;
      return "FUSE";
    default: return std::nullopt;
  }
}

}  // namespace tstore
