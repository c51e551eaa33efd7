#include "tools/formats/transfer/permissions.hpp"

#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>

#include "mmap/base/fail.hpp"

namespace tstore::formats {
namespace {

namespace fs = std::filesystem;

constexpr const char* access_list_name = "system.posix_acl_access";
constexpr mode_t all_but_owner = S_IRWXG | S_IRWXO;

struct stat examine(const Path& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0) fail_system(errno, "examine", path.native());
  return status;
}

/// Returns whether `path` now has the list of `old`, or like it none. It may have got one from its folder.
bool copy_access_list(const Path& path, const Path& old) {
  const auto has_none = [] { return errno == ENODATA || errno == ENOTSUP; };
  std::vector<char> list(XATTR_SIZE_MAX);
  const ssize_t size = getxattr(old.c_str(), access_list_name, list.data(), list.size());
  if (size >= 0) return setxattr(path.c_str(), access_list_name, list.data(), size, 0) == 0;
  return has_none() && (removexattr(path.c_str(), access_list_name) == 0 || has_none());
}

/// The bits that a folder must lose to keep out those whom something in it keeps out.
mode_t denied_inside(const Path& folder, gid_t group) {
  mode_t denied = 0;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const struct stat status = examine(entry->path());
    const mode_t needed = S_ISDIR(status.st_mode) ? S_IXOTH : S_IROTH;
    const bool admits_others = (status.st_mode & needed) != 0;
    const bool admits_group = status.st_gid == group ? (status.st_mode & needed << 3) != 0 : admits_others;
    denied |= (admits_others ? 0 : S_IRWXO) | (admits_group ? 0 : S_IRWXG);
  }
  return error ? all_but_owner : denied;
}

}  // namespace

void inherit_permissions(const Path& path, const Path& old) {
  const struct stat model = examine(old);
  if (S_ISLNK(model.st_mode)) return;
  mode_t mode = model.st_mode & ACCESSPERMS;
  if (S_ISDIR(model.st_mode)) mode = (model.st_mode & ALLPERMS & ~denied_inside(old, model.st_gid)) | S_IRWXU;

  const bool has_group = examine(path).st_gid == model.st_gid || chown(path.c_str(), -1, model.st_gid) == 0;
  const bool has_list = getxattr(old.c_str(), access_list_name, nullptr, 0) > 0;
  if (!copy_access_list(path, old) || (has_list && !has_group)) {
    mode &= ~all_but_owner;
  } else if (!has_group) {
    // Anyone may be in either group, so each gets only what both the old group and the others had.
    const mode_t common = mode & mode >> 3 & S_IRWXO;
    mode = (mode & ~all_but_owner) | common << 3 | common;
  }
  // Some filesystems refuse this, and give every file one mode.
  if (chmod(path.c_str(), mode) != 0) {
    const int error = errno;
    if ((examine(path).st_mode & all_but_owner & ~model.st_mode) != 0) fail_system(error, "protect", path.native());
  }
  // Only root may give a file away.
  std::ignore = chown(path.c_str(), model.st_uid, -1);
}

}  // namespace tstore::formats
