// This process's byte-range locks on a store's `locks` file.
//
// A thread waits for locks only in this order:
//
// 1. A transaction's mutex.
// 2. Length locks, in any order, since the wait for a second one soon ends in Conflict.
// 3. Byte 0 of a mapped file.
// 4. The commit mutex and the commit byte, which are one CommitLock; then the opening byte and LMDB's writer lock.
// 5. The short mutexes of LockTable, FileMaps, the caches and SharedStore::WriterState.
//
// No other byte is ever waited for.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "mmap/file.hpp"

namespace tstore {

/// Which byte stands for what. These numbers are part of the stored format.
namespace lock_byte {
inline constexpr std::uint64_t range_size = std::uint64_t{1} << 60;
/// Exclusive around each write to the index; shared around each read on a network filesystem.
inline constexpr std::uint64_t commit = 0;
/// Shared during a backup, and then no file is removed.
inline constexpr std::uint64_t backup = 1;
/// Exclusive while a process opens LMDB.
inline constexpr std::uint64_t opening = 2;
/// Shared while every tag is being read, and then what a removed tag held is not yet freed.
inline constexpr std::uint64_t all_tags = 3;
/// Exclusive while a checkpoint is being taken.
inline constexpr std::uint64_t checkpoint = 4;
/// Exclusive for as long as a process has that byte of the file `writers` as its own.
constexpr std::uint64_t writer(std::uint64_t offset) { return 4096 + offset; }
/// Shared while a generation is being read.
constexpr std::uint64_t pin(std::uint64_t generation) { return range_size + generation; }
/// Exclusive on a segment being written or cleaned. Shared on a tensor being created, or held though not persistent.
constexpr std::uint64_t owner(std::uint64_t id) { return 2 * range_size + id; }
/// Exclusive from an append, resize or freeze until its commit.
constexpr std::uint64_t length(std::uint64_t tensor) { return 3 * range_size + tensor; }
/// Exclusive while LMDB writes and syncs the commit with this ID.
constexpr std::uint64_t committing(std::uint64_t id) { return 4 * range_size + id; }
}  // namespace lock_byte

class LockTable;

/// A held lock, or none.
class Lock {
 public:
  Lock() = default;
  Lock(Lock&& other) noexcept = default;
  Lock& operator=(Lock&& other) noexcept;
  ~Lock() { release(); }

  explicit operator bool() const { return table_ != nullptr; }
  void release() noexcept;
  /// Whether anyone else, in this process or another, holds the same byte.
  [[nodiscard]] bool is_shared() const;

 private:
  friend class LockTable;
  Lock(std::shared_ptr<LockTable> table, std::uint64_t byte) : table_(std::move(table)), byte_(byte) {}

  std::shared_ptr<LockTable> table_;
  std::uint64_t byte_ = 0;
};

/// The kernel neither counts a descriptor's locks nor sets them against each other, so this does both. Thread-safe.
class LockTable : public std::enable_shared_from_this<LockTable> {
 public:
  /// With `may_lack_locks`, a filesystem that has none grants every lock. That is safe where nobody can write.
  LockTable(const Path& path, File::Access access, bool may_lack_locks);

  /// No lock if another holder, in any process, is in the way.
  [[nodiscard]] Lock try_lock(std::uint64_t byte, LockKind kind);
  /// For bytes that nobody locks exclusively.
  [[nodiscard]] Lock share(std::uint64_t byte);
  /// These three see this process's locks too.
  [[nodiscard]] bool is_locked(std::uint64_t byte) const;
  /// Leaves out a lock that goes on to the next byte, as another program's on the whole file does.
  [[nodiscard]] bool is_locked_alone(std::uint64_t byte) const;
  /// In ascending order.
  [[nodiscard]] std::vector<std::uint64_t> locked_bytes(ByteRange range) const;

 private:
  friend class Lock;
  struct Holders {
    LockKind kind;
    std::size_t count;
  };

  [[nodiscard]] std::optional<ByteRange> find_lock(ByteRange range) const;

  /// One descriptor holds them all, so a killed process loses them all at once.
  const File holder_;
  /// A descriptor does not see its own locks.
  const File prober_;
  bool has_locks_ = true;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Holders> held_;
};

}  // namespace tstore
