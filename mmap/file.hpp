// The narrow file interface. Every write, sync, unlink and lock passes through here, so tests can fail or kill there.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mmap/base/wire.hpp"

namespace tstore {

using Path = std::filesystem::path;

enum class FileCall { create, write, allocate, punch, sync, sync_folder, rename, unlink, lock, commit, committed };

struct FileEvent {
  FileCall call;
  const Path& path;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

/// Runs before each call, and returns 0 or an errno value to fail it with. Set it while no other thread uses files.
void set_file_hook(std::function<int(const FileEvent&)> hook);
/// Shows the hook a call that a library makes for us, and returns its answer.
int announce(const FileEvent& event);

struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;
  auto operator<=>(const FileIdentity&) const = default;
};

struct FileStatus {
  FileIdentity identity;
  std::uint64_t size = 0;
  std::uint64_t disk_bytes = 0;
  bool marked_read_only = false;
  /// How many names it has.
  std::uint64_t links = 0;
};

enum class LockKind { shared, exclusive };

struct ByteRange {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  [[nodiscard]] std::uint64_t end() const { return offset + size; }
};

/// An open descriptor, closed on exec. Failures throw as fail_system does.
class File {
 public:
  /// With create_private, only the owner can use the new file.
  enum class Access { read, write, create_new, create_private };
  /// Whether a forked child keeps the descriptor, and with it a share in its locks.
  enum class InChild { kept, closed };

  File(Path path, Access access, InChild in_child = InChild::kept);
  [[nodiscard]] static File open_or_create(Path path);
  /// A file in `folder` that has no name, and vanishes with its last descriptor and mapping.
  [[nodiscard]] static File temporary(const Path& folder);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] FileStatus status() const;

  /// Throws Corrupt if the file ends before `into` is full.
  void read(std::uint64_t offset, MutableBytes into) const;
  void write(std::uint64_t offset, Bytes bytes) const;
  /// Reserves disk space, growing the file if need be, so that stores through a mapping cannot fail.
  void allocate(ByteRange range) const;
  /// Reserves disk space for later writes, if there is any, without changing the size.
  void try_reserve(ByteRange range) const noexcept;
  /// Gives disk space back. The range then reads as zeros, and the size is unchanged.
  void punch(ByteRange range) const;
  /// Never for a file that someone may have mapped.
  void truncate(std::uint64_t size) const;
  /// Starts writing a range to disk, to shorten a later sync().
  void start_sync(ByteRange range) const noexcept;
  void sync() const;

  /// Byte locks belong to this descriptor (OFD locks), are not counted, and end with the process.
  [[nodiscard]] bool try_lock(std::uint64_t byte, LockKind kind) const;
  void unlock(std::uint64_t byte) const noexcept;
  /// An exclusive lock of another kind (flock), which a folder can have too.
  [[nodiscard]] bool try_lock_whole() const;
  /// Any one lock that another descriptor holds in `range`, not necessarily the lowest.
  [[nodiscard]] std::optional<ByteRange> find_lock(ByteRange range) const;

 private:
  File(Path path, int flags, unsigned mode, InChild in_child);

  Path path_;
  int descriptor_ = -1;
  std::optional<std::uint64_t> private_to_epoch_;
};

/// Nothing if there is no such file.
[[nodiscard]] std::optional<FileStatus> status_of(const Path& path);
/// Nothing if there is no such file. A forked child does not keep it.
[[nodiscard]] std::optional<File> open_if_there(const Path& path, File::Access access);
/// Whether this process has permission to write the file.
[[nodiscard]] bool may_write(const Path& path);
/// The names in a folder, in no order, or any `limit` of them. Empty if there is no such folder.
[[nodiscard]] std::vector<std::string> list_folder(const Path& folder, std::size_t limit = SIZE_MAX);
/// Returns false if it was there already.
bool make_folder(const Path& folder);
void sync_folder(const Path& folder);
/// Makes a folder's own name durable.
void sync_name_of_folder(const Path& folder);
/// Sets the time of the last change to now, if that is allowed.
void touch(const Path& path) noexcept;
/// Gives a file a second name. Returns false where the filesystem, or who owns the file, does not allow that.
[[nodiscard]] bool try_link(const Path& existing, const Path& added);
/// A missing file is no error.
void remove_file(const Path& path);

enum class Replace { no, yes, exchange };
/// Atomic. With Replace::no, throws Exists if `to` is there. With Replace::exchange, what was at `to` moves to `from`,
/// which on some filesystems is Unsupported.
void rename_path(const Path& from, const Path& to, Replace replace);

}  // namespace tstore
