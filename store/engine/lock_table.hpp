// This process's byte-range locks on a store's `locks` file.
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
/// Exclusive around each write to the index; shared around each read by a process that cannot use LMDB's locks.
inline constexpr std::uint64_t commit = 0;
/// Shared during a backup, and then no file is removed.
inline constexpr std::uint64_t backup = 1;
/// Exclusive while a process opens the index with LMDB's locks.
inline constexpr std::uint64_t opening = 2;
/// Shared while a generation is being read.
constexpr std::uint64_t pin(std::uint64_t generation) { return range_size + generation; }
/// Exclusive on a segment being written or cleaned. Shared on a tensor being created, or held though not persistent.
constexpr std::uint64_t owner(std::uint64_t id) { return 2 * range_size + id; }
/// Exclusive from an append, resize or freeze until its commit.
constexpr std::uint64_t length(std::uint64_t tensor) { return 3 * range_size + tensor; }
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
  LockTable(const Path& path, File::Access access);

  /// No lock if another holder, in any process, is in the way.
  [[nodiscard]] Lock try_lock(std::uint64_t byte, LockKind kind);
  /// For bytes that nobody locks exclusively.
  [[nodiscard]] Lock share(std::uint64_t byte);
  /// These two see this process's locks too.
  [[nodiscard]] bool is_locked(std::uint64_t byte) const;
  /// In ascending order.
  [[nodiscard]] std::vector<std::uint64_t> locked_bytes(ByteRange range) const;

 private:
  friend class Lock;
  friend class CommitLock;
  struct Holders {
    LockKind kind;
    std::size_t count;
  };

  const File holder_;
  /// A descriptor does not see its own locks.
  const File prober_;
  std::mutex mutex_;
  std::unordered_map<std::uint64_t, Holders> held_;
  std::recursive_mutex commit_mutex_;
  std::size_t commit_depth_ = 0;
};

/// Waits for the commit byte. The thread that holds it may take it again. A process uses only one kind.
class CommitLock {
 public:
  /// `on_signal`, if set, runs when a signal interrupts the wait, and may throw.
  CommitLock(LockTable& table, LockKind kind, const std::function<void()>& on_signal = {});
  ~CommitLock();
  CommitLock(const CommitLock&) = delete;
  CommitLock& operator=(const CommitLock&) = delete;

 private:
  LockTable& table_;
  std::unique_lock<std::recursive_mutex> among_threads_;
};

}  // namespace tstore
