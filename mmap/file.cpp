#include "mmap/file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>

#include "mmap/base/fork.hpp"
#include "mmap/base/machine.hpp"

namespace tstore {
namespace {

constexpr unsigned everyone = 0666;
constexpr unsigned only_owner = 0600;
// A smaller reservation that fails harms nobody, and root may have room where others have none.
constexpr std::uint64_t least_guarded_bytes = 1 << 20;

constinit std::function<int(const FileEvent&)>* file_hook = nullptr;

/// Makes a system call that returns -1 on failure, again after a signal.
template <class Call>
auto checked(std::string_view action, const Path& path, const Call& call) {
  while (true) {
    const auto result = call();
    if (result != -1) return result;
    if (errno != EINTR) fail_system(errno, action, path.native());
  }
}

template <class Call>
auto hooked(std::string_view action, const FileEvent& event, const Call& call) {
  if (const int error = announce(event)) fail_system(error, action, event.path.native());
  return checked(action, event.path, call);
}

int flags_for(File::Access access) {
  if (access == File::Access::read) return O_RDONLY;
  return access == File::Access::write ? O_RDWR : O_RDWR | O_CREAT | O_EXCL;
}

FileStatus to_status(const struct stat& status) {
  return {.identity = {status.st_dev, status.st_ino},
          .size = static_cast<std::uint64_t>(status.st_size),
          .disk_bytes = static_cast<std::uint64_t>(status.st_blocks) * S_BLKSIZE,
          .marked_read_only = (status.st_mode & S_IWUSR) == 0,
          .links = status.st_nlink};
}

bool may_list(const Path& folder) {
  return faccessat(AT_FDCWD, folder.c_str(), R_OK, AT_EACCESS) == 0 || errno != EACCES;
}

struct flock lock_request(short type, ByteRange range) {
  return {.l_type = type,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(range.offset),
          .l_len = static_cast<off_t>(range.size)};
}

}  // namespace

void set_file_hook(std::function<int(const FileEvent&)> hook) {
  delete file_hook;
  file_hook = hook ? new std::function(std::move(hook)) : nullptr;
}

int announce(const FileEvent& event) { return file_hook == nullptr ? 0 : (*file_hook)(event); }

File::File(Path path, Access access, InChild in_child)
    : File(std::move(path), flags_for(access), access == Access::create_private ? only_owner : everyone, in_child) {}

File::File(Path path, int flags, unsigned mode, InChild in_child) : path_(std::move(path)) {
  const auto open_path = [&] { return open(path_.c_str(), flags | O_CLOEXEC, mode); };
  const bool creates = (flags & O_CREAT) != 0;
  const auto no_fork = in_child == InChild::closed ? hold_off_fork() : std::unique_lock<std::mutex>();
  descriptor_ = creates ? hooked("create", {FileCall::create, path_}, open_path) : checked("open", path_, open_path);
  if (no_fork) {
    close_in_children(descriptor_);
    private_to_epoch_ = fork_epoch();
  }
}

File File::open_or_create(Path path) { return {std::move(path), O_RDWR | O_CREAT, everyone, InChild::kept}; }

File File::temporary(const Path& folder) {
  try {
    return {folder, O_RDWR | O_TMPFILE, only_owner, InChild::kept};
  } catch (const IoError& error) {
    // As on NFS, and on overlayfs before Linux 6.10.
    if (error.code() != std::errc::operation_not_supported && error.code() != std::errc::is_a_directory) throw;
  }
  File file(folder / fmt::format(".tstore-{:016x}", random_number()), Access::create_private);
  remove_file(file.path());
  return file;
}

File::File(File&& other) noexcept { *this = std::move(other); }

File& File::operator=(File&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  std::swap(private_to_epoch_, other.private_to_epoch_);
  return *this;
}

File::~File() {
  if (!private_to_epoch_) {
    if (descriptor_ != -1) close(descriptor_);
  } else if (private_to_epoch_ == fork_epoch()) {
    const auto no_fork = hold_off_fork();
    stop_closing_in_children(descriptor_);
    close(descriptor_);
  }
}

FileStatus File::status() const {
  struct stat status {};
  checked("examine", path_, [&] { return fstat(descriptor_, &status); });
  return to_status(status);
}

void File::read(std::uint64_t offset, MutableBytes into) const {
  while (!into.empty()) {
    const auto done = checked("read", path_,
                              [&] { return pread(descriptor_, into.data(), into.size(), static_cast<off_t>(offset)); });
    if (done == 0) fail<Corrupt>("'{}' is cut short: it ends before byte {}", path_.native(), offset + into.size());
    into = into.subspan(done);
    offset += done;
  }
}

void File::write(std::uint64_t offset, Bytes bytes) const {
  while (!bytes.empty()) {
    const auto done = hooked("write", {FileCall::write, path_, offset, bytes.size()}, [&] {
      return pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    });
    bytes = bytes.subspan(done);
    offset += done;
  }
}

void File::allocate(ByteRange range) const {
  if (range.size == 0) return;
  // A doomed fallocate would fill the disk for everyone before it failed.
  struct statfs disk {};
  checked("examine", path_, [&] { return fstatfs(descriptor_, &disk); });
  const std::uint64_t available = disk.f_bavail * static_cast<std::uint64_t>(disk.f_frsize);
  const FileStatus file = status();
  const std::uint64_t maybe_reserved = std::min(file.disk_bytes, file.size - std::min(file.size, range.offset));
  if (disk.f_blocks != 0 && range.size >= least_guarded_bytes && range.size > available + maybe_reserved) {
    fail<NoSpace>("cannot reserve {} bytes for '{}': the disk has {} free", range.size, path_.native(), available);
  }
  hooked("reserve space for", {FileCall::allocate, path_, range.offset, range.size}, [&] {
    errno = posix_fallocate(descriptor_, static_cast<off_t>(range.offset), static_cast<off_t>(range.size));
    return errno == 0 ? 0 : -1;
  });
}

void File::try_reserve(ByteRange range) const noexcept {
  fallocate(descriptor_, FALLOC_FL_KEEP_SIZE, static_cast<off_t>(range.offset), static_cast<off_t>(range.size));
}

void File::punch(ByteRange range) const {
  if (range.size == 0) return;
  hooked("free space in", {FileCall::punch, path_, range.offset, range.size}, [&] {
    return fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, static_cast<off_t>(range.offset),
                     static_cast<off_t>(range.size));
  });
}

void File::truncate(std::uint64_t size) const {
  hooked("shorten", {FileCall::punch, path_, size}, [&] { return ftruncate(descriptor_, static_cast<off_t>(size)); });
}

void File::start_sync(ByteRange range) const noexcept {
  // This flag alone does not consume a write error, so sync() still reports it.
  sync_file_range(descriptor_, static_cast<off_t>(range.offset), static_cast<off_t>(range.size), SYNC_FILE_RANGE_WRITE);
}

void File::sync() const {
  hooked("sync", {FileCall::sync, path_}, [&] { return fdatasync(descriptor_); });
}

bool File::try_lock(std::uint64_t byte, LockKind kind) const {
  if (const int error = announce({FileCall::lock, path_, byte, 1})) fail_system(error, "lock", path_.native());
  auto request = lock_request(kind == LockKind::shared ? F_RDLCK : F_WRLCK, {byte, 1});
  while (fcntl(descriptor_, F_OFD_SETLK, &request) != 0) {
    if (errno == EAGAIN || errno == EACCES) return false;
    if (errno != EINTR) fail_system(errno, "lock", path_.native());
  }
  return true;
}

bool File::try_lock_whole() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return true;
  if (errno != EWOULDBLOCK) fail_system(errno, "lock", path_.native());
  return false;
}

void File::unlock(std::uint64_t byte) const noexcept {
  auto request = lock_request(F_UNLCK, {byte, 1});
  fcntl(descriptor_, F_OFD_SETLK, &request);
}

std::optional<ByteRange> File::find_lock(ByteRange range) const {
  auto request = lock_request(F_WRLCK, range);
  checked("examine the locks of", path_, [&] { return fcntl(descriptor_, F_OFD_GETLK, &request); });
  if (request.l_type == F_UNLCK) return std::nullopt;
  const auto start = static_cast<std::uint64_t>(request.l_start);
  const auto first = std::max(start, range.offset);
  const auto end = request.l_len == 0 ? range.end() : std::min(start + request.l_len, range.end());
  return ByteRange{first, end - first};
}

std::optional<FileStatus> status_of(const Path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) return to_status(status);
  if (errno != ENOENT && errno != ENOTDIR) fail_system(errno, "examine", path.native());
  return std::nullopt;
}

std::optional<File> open_if_there(const Path& path, File::Access access) try {
  return File(path, access, File::InChild::closed);
} catch (const NotFound&) {
  return std::nullopt;
}

bool may_write(const Path& path) { return faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) == 0; }

std::vector<std::string> list_folder(const Path& folder, std::size_t limit) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    if (names.size() == limit) break;
    names.push_back(entry->path().filename());
  }
  if (error && error.value() != ENOENT) fail_system(error.value(), "list", folder.native());
  return names;
}

bool make_folder(const Path& folder) {
  try {
    hooked("create", {FileCall::create, folder}, [&] { return mkdir(folder.c_str(), 0777); });
    return true;
  } catch (const Exists&) {
    return false;
  }
}

void sync_folder(const Path& folder) {
  if (!may_list(folder)) {
    // One that may be entered but not listed cannot be opened. On Linux this call waits for every filesystem.
    return ::sync();
  }
  const File opened(folder, File::Access::read);
  hooked("sync", {FileCall::sync_folder, folder}, [&] { return fsync(opened.descriptor()); });
}

void sync_name_of_folder(const Path& folder) {
  if (may_list(folder / "..")) return sync_folder(folder / "..");
  const File opened(folder, File::Access::read);
  hooked("sync", {FileCall::sync_folder, folder}, [&] { return syncfs(opened.descriptor()); });
}

void remove_file(const Path& path) {
  hooked("remove", {FileCall::unlink, path}, [&] { return unlink(path.c_str()) == 0 || errno == ENOENT ? 0 : -1; });
}

void touch(const Path& path) noexcept {
  // The kernel's own "now" moves only every few milliseconds, but only the owner may give a time.
  std::array<timespec, 2> times{{{.tv_nsec = UTIME_OMIT}}};
  clock_gettime(CLOCK_REALTIME, &times[1]);
  if (utimensat(AT_FDCWD, path.c_str(), times.data(), 0) != 0) utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
}

bool try_link(const Path& existing, const Path& added) try {
  hooked("create", {FileCall::create, added}, [&] { return link(existing.c_str(), added.c_str()); });
  return true;
} catch (const ReadOnly&) {
  return false;
} catch (const IoError& error) {
  const std::array refusals{EPERM, EMLINK, EXDEV, EOPNOTSUPP};
  if (std::ranges::count(refusals, error.code().value()) == 0) throw;
  return false;
}

void rename_path(const Path& from, const Path& to, Replace replace) {
  const unsigned flags = replace == Replace::no ? RENAME_NOREPLACE : replace == Replace::yes ? 0 : RENAME_EXCHANGE;
  try {
    hooked(replace == Replace::exchange ? "replace" : "create", {FileCall::rename, to},
           [&] { return renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), flags); });
  } catch (const IoError& error) {
    // NFS and some others take no flags. There, a file that appears between the look and the rename is replaced.
    if (flags == 0 || error.code() != std::errc::invalid_argument) throw;
    if (replace == Replace::exchange)
      fail<Unsupported>("this filesystem cannot replace '{}' in one step; remove it first", to.native());
    if (status_of(to)) fail_system(EEXIST, "create", to.native());
    rename_path(from, to, Replace::yes);
  }
}

}  // namespace tstore
