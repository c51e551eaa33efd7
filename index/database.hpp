// The index of one store: read from its pages, and written through LMDB.
#pragma once

#include "index/environment.hpp"
#include "index/index_file.hpp"

namespace tstore::index {

/// Open at most once per process. A forked child must neither use nor destroy it.
class Database {
 public:
  /// Opens the index in a store's folder, which needs no write permission. Borrows `coordinator`. Throws Corrupt if the
  /// index is missing or cut short.
  Database(const Path& folder, bool sync, const Coordinator& coordinator);
  /// For an index that no other process can reach.
  Database(const Path& folder, bool sync);

  [[nodiscard]] static Path file_in(const Path& folder) { return folder / "index.mdb"; }
  /// Throws Corrupt if the file is missing.
  [[nodiscard]] static FileStatus examine(const Path& folder);
  /// Makes an index with empty tables, in place of any that is there. Nobody may have that one open.
  static void create(const Path& folder);

  /// Looks at the file afresh. Throws Corrupt if it has been cut.
  void check_length();
  /// Changes with each commit, even before that is complete.
  [[nodiscard]] std::uint64_t last_commit_id() { return file_.last_id(); }
  /// Makes every commit so far durable, even in a database that does not sync.
  void sync() const;
  /// Gives back the space that a failed commit took. Call inside a write transaction that has changed nothing.
  void trim();

 private:
  friend class Transaction;
  friend class Cursor;

  /// These three expect that nobody else writes.
  [[nodiscard]] MDB_txn* begin_write(std::uint64_t added_bytes);
  void commit_write(MDB_txn* transaction);
  void record_length() noexcept;

  const Path path_;
  const bool sync_;
  const Coordinator& coordinator_;
  IndexFile file_;
  /// Opened by the first write.
  std::optional<Environment> environment_;
  bool writing_ = false;
  std::uint64_t recorded_end_ = 0;
};

}  // namespace tstore::index
