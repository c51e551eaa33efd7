// The index of one store: read from its pages, and written through LMDB.
#pragma once

#include <atomic>

#include "index/environment.hpp"
#include "index/index_file.hpp"
#include "index/journal/journal_writer.hpp"

namespace tstore::index {

/// Open at most once per process. A forked child must neither use nor destroy it.
class Database {
 public:
  struct Settings {
    bool sync = false;
    /// Stands for the store in its journal. With 0 there is no journal.
    std::uint64_t store = 0;
  };
  /// Opens the index in a store's folder, which needs no write permission. Borrows `coordinator`. Throws as
  /// look_again() does.
  Database(const Path& folder, const Settings& settings, const Coordinator& coordinator);
  /// For an index that no other process can reach.
  Database(const Path& folder, const Settings& settings);

  [[nodiscard]] static Path file_in(const Path& folder) { return folder / "index.mdb"; }
  /// Throws Corrupt if the file is missing.
  [[nodiscard]] static FileStatus examine(const Path& folder);
  /// Makes an index with empty tables, and no journal, in place of any. Nobody may have that one open.
  static void create(const Path& folder);

  /// Looks at the file afresh. Throws Corrupt if it is cut, older than its journal, or another store's.
  void look_again();
  [[nodiscard]] bool syncs() const { return settings_.sync; }
  /// That of a broken log 0 if there is no journal yet.
  [[nodiscard]] JournalPosition journal_position();
  /// Changes with each commit, even before that is complete.
  [[nodiscard]] std::uint64_t last_commit_id() { return file_.last_id(); }
  /// Makes every commit so far durable, even in a database that does not sync.
  void sync() const;
  void sync_journal() { journal.sync(journal_position()); }
  /// Gives back the space that a failed commit took. Call inside a write transaction that has changed nothing.
  void trim();

  const JournalFolder journal;

 private:
  friend class Transaction;
  friend class Cursor;

  void check_length();
  void check_against_journal();

  /// These expect that nobody else writes.
  [[nodiscard]] MDB_txn* begin_write(std::uint64_t added_bytes);
  void check_before_writing(const Roots& roots);
  [[nodiscard]] MDB_txn* begin_in_lmdb(const Roots& newest, std::uint64_t added_bytes);
  void commit_write(MDB_txn* transaction);
  void abort_write(MDB_txn* transaction) noexcept;
  void record_length() noexcept;

  const Path path_;
  const Settings settings_;
  const Coordinator& coordinator_;
  IndexFile file_;
  /// Opened by the first write.
  std::optional<Environment> environment_;
  std::optional<JournalWriter> journal_writer_;
  /// LMDB trusts every page. What it has written since they were checked needs no check.
  enum class Checked { nothing, branches, everything };
  std::atomic<Checked> checked_{Checked::nothing};
  bool writing_ = false;
  std::uint64_t recorded_end_ = 0;
};

}  // namespace tstore::index
