// The file `writers`, which tells whether a writer may have left anything behind.
#pragma once

#include "store/disk/folder.hpp"
#include "store/disk/lock_table.hpp"

namespace tstore {

/// It spares writers a look at every file. Each process locks one byte of it, and keeps that at 1 while it may have
/// files that no commit covers, so a 1 without a lock is the trace of a killed writer. Nothing in it is synced, so it
/// starts with the boot in which it was last swept. Where it cannot be used, a sweep is always due. Thread-safe.
class WriterMarks {
 public:
  /// Borrows both.
  WriterMarks(const Folder& folder, LockTable& locks) : folder_(folder), locks_(locks) {}

  /// Must exist from before a writer makes or grows a file until it has removed what it gave up.
  class AtWork {
   public:
    explicit AtWork(WriterMarks& marks);
    ~AtWork();
    AtWork(const AtWork&) = delete;
    AtWork& operator=(const AtWork&) = delete;

   private:
    WriterMarks& marks_;
  };

  /// Whether a sweep is due. The caller, who is AtWork, must then finish one or call leave_for_sweep().
  [[nodiscard]] bool take_sweep();
  /// For a writer that could not remove what it should have.
  void leave_for_sweep() noexcept;

 private:
  /// These expect the mutex.
  void open();
  void mark(std::uint8_t value) noexcept;

  const Folder& folder_;
  LockTable& locks_;
  std::mutex mutex_;
  std::optional<File> file_;
  Lock own_lock_;
  std::uint64_t own_byte_ = 0;
  std::size_t at_work_ = 0;
};

}  // namespace tstore
