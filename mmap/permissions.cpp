#include "mmap/permissions.hpp"

#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

namespace tstore {
namespace {

constexpr auto unchanged = static_cast<id_t>(-1);

struct stat examine(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) fail_system(errno, "examine", path.native());
  return status;
}

bool has_access_list(const Path& path) { return getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0; }

/// Filesystems such as FAT have no permissions to change.
void change_mode(const Path& path, const struct stat& now, mode_t mode) {
  if ((mode & ALLPERMS) == (now.st_mode & ALLPERMS) || chmod(path.c_str(), mode & ALLPERMS) == 0) return;
  if (errno != EPERM && errno != EOPNOTSUPP && errno != ENOSYS)
    fail_system(errno, "change the permissions of", path.native());
}

/// Tries to give `path` the model's group. Returns the model's mode, less the group's bits if there they would reach
/// other people: those of another group, or of a group that only an access list kept out.
mode_t adopt_group(const Path& path, const struct stat& now, const Path& model, const struct stat& wanted) {
  const mode_t as_others = (wanted.st_mode & S_IRWXO) << 3;
  const bool same_group = now.st_gid == wanted.st_gid || chown(path.c_str(), unchanged, wanted.st_gid) == 0;
  if ((wanted.st_mode & S_IRWXG & ~as_others) == 0) return wanted.st_mode;
  const bool same_people = same_group && (!has_access_list(model) || has_access_list(path));
  return same_people ? wanted.st_mode : wanted.st_mode & (~S_IRWXG | as_others);
}

}  // namespace

File create_like(Path path, const Path& model) {
  File file(std::move(path), File::Access::create_private);
  permit_like(file.path(), model);
  return file;
}

File open_or_create_like(const Path& path, const Path& model) {
  try {
    if (!status_of(path)) return create_like(path, model);
  } catch (const Exists&) {  // NOLINT(bugprone-empty-catch): another process was first.
  }
  return {path, File::Access::write};
}

void permit_like(const Path& path, const Path& model) {
  const struct stat now = examine(path);
  const struct stat wanted = examine(model);
  change_mode(path, now, adopt_group(path, now, model, wanted) | (now.st_mode & S_IRWXU));
  // Only root can, and its files would otherwise shut the owner out.
  if (now.st_uid != wanted.st_uid) static_cast<void>(chown(path.c_str(), wanted.st_uid, unchanged) == 0);
}

void restrict_like(const Path& path, const Path& model) {
  const struct stat now = examine(path);
  change_mode(path, now, now.st_mode & (adopt_group(path, now, model, examine(model)) | ~(S_IRWXG | S_IRWXO)));
}

void mark_read_only(const Path& path, bool read_only) {
  constexpr mode_t write_bits = S_IWUSR | S_IWGRP | S_IWOTH;
  const struct stat now = examine(path);
  change_mode(path, now,
              read_only ? now.st_mode & ~write_bits
                        : now.st_mode | S_IWUSR | (examine(path.parent_path()).st_mode & write_bits));
}

}  // namespace tstore
