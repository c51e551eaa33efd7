// The LMDB environment, its tables, transactions and cursors.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "mmap/base/function_ref.hpp"
#include "mmap/file.hpp"

struct MDB_env;
struct MDB_txn;
struct MDB_cursor;

namespace tstore::index {

/// The first four are versioned. The numbers are part of the stored format, and docs/format.md gives the keys.
enum class Table : std::uint8_t {
  names = 0,
  tensors = 1,
  attrs = 2,
  chunks = 3,
  header,
  segments,
  retired,
  held,
  kept,
  released,
  dropped,
  scratch,
  tags,
  tagged,
  log,
};
inline constexpr std::size_t table_count = static_cast<std::size_t>(Table::log) + 1;

/// Has passed its checksum, which LMDB lacks. The bytes of both are valid until the transaction ends or next writes.
struct Entry {
  std::string_view key;
  std::string_view value;
};

/// Open at most once per process. A forked child must neither use nor destroy it.
class Database {
 public:
  enum class Access {
    create,
    write,
    /// For a user who cannot write the lock file. The caller keeps writers out during each transaction.
    read_unlocked,
  };
  /// Opens the index in a store's folder. Throws Corrupt if it is missing or cut short.
  ///
  /// Processes must take turns at this, unless they are `read_unlocked`. If LMDB's first opener fails or dies, one that
  /// was waiting for it takes the older of the two meta pages for the newest, and so loses a commit.
  Database(const Path& folder, Access access, bool sync);
  ~Database();
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  [[nodiscard]] static Path file_in(const Path& folder) { return folder / "index.mdb"; }
  /// Throws Corrupt if the file is missing or empty, which LMDB would take for a new database.
  [[nodiscard]] static FileStatus examine(const Path& folder);
  /// Removes the files of an index that nobody has open.
  static void remove(const Path& folder);

  /// Throws Corrupt if the file has been cut.
  void check_length() const;
  /// Makes every commit so far durable, even in a database that does not sync.
  void sync() const;
  /// Gives back the space that a failed commit took. Call inside a write transaction that has changed nothing.
  void trim() const;
  /// Frees the slots of killed readers, which keep pages from being reused.
  void forget_dead_readers() const;
  /// Writes a compact, synced copy into another store's folder.
  void copy_to(const Path& folder) const;

 private:
  friend class Transaction;
  friend class Cursor;
  void open(Access access, bool sync);
  void guard_lock_file();
  void take_over_reader_lock();
  [[nodiscard]] std::uint64_t last_page_end() const;
  void record_length();
  void check(int status, std::string_view action) const;
  [[noreturn]] void fail_damaged(Table table) const;
  [[nodiscard]] Entry checked_entry(Table table, std::string_view key, std::string_view stored) const;

  Path path_;
  MDB_env* environment_ = nullptr;
  std::optional<File> lock_guard_;
  std::array<unsigned, table_count> tables_{};
  std::uint64_t recorded_end_ = 0;
};

/// Aborts unless committed. One that writes stays on its thread, and the caller lets only one exist at a time.
class Transaction {
 public:
  enum class Kind { read, write };
  Transaction(Database& database, Kind kind);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  [[nodiscard]] std::optional<std::string_view> get(Table table, std::string_view key) const;
  /// Visits the keys that start with `prefix` in order, until `visit` returns false. It must not write.
  void scan(Table table, std::string_view prefix, FunctionRef<bool(const Entry&)> visit) const;
  /// The first key that starts with `prefix`, copied so that the caller can write.
  [[nodiscard]] std::optional<std::string> first_key(Table table, std::string_view prefix = {}) const;

  /// How many entries the table has by LMDB's own count.
  [[nodiscard]] std::size_t count(Table table) const;

  void put(Table table, std::string_view key, std::string_view value);
  /// Returns whether the key was there.
  bool erase(Table table, std::string_view key);
  void commit();

 private:
  friend class Database;
  friend class Cursor;
  [[nodiscard]] unsigned handle(Table table) const { return database_.tables_[static_cast<std::size_t>(table)]; }

  Database& database_;
  MDB_txn* transaction_ = nullptr;
};

/// Must be destroyed before its transaction ends.
class Cursor {
 public:
  Cursor(const Transaction& transaction, Table table);
  ~Cursor();
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  /// The first entry at or after `key`.
  std::optional<Entry> seek(std::string_view key);
  /// A faster seek(), which a damaged key can lead past the entry wanted. Unless it returns that, call confirm().
  std::optional<Entry> probe(std::string_view key);
  /// Throws Corrupt unless `found`, just returned by probe(), is what seek() would give. Moves the cursor back by one.
  void confirm(std::string_view key, const std::optional<Entry>& found);
  std::optional<Entry> next();
  std::optional<Entry> last();
  std::optional<Entry> previous();

 private:
  std::optional<Entry> move(int operation, std::string_view key = {});

  const Database& database_;
  const Table table_;
  MDB_cursor* cursor_ = nullptr;
};

}  // namespace tstore::index
