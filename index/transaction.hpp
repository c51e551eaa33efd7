// Reading and writing the entries of the index.
#pragma once

#include <functional>
#include <map>
#include <memory_resource>

#include "index/database.hpp"
#include "index/entry_bytes.hpp"
#include "index/page_reader.hpp"

struct MDB_cursor;

namespace tstore::index {

/// For one thread. Damage is Corrupt. An entry's bytes are valid until the cursor that gave them moves, or the
/// transaction ends or writes.
///
/// One that writes sees one state of the index, and aborts unless committed. The caller lets only one exist at a time.
///
/// One that reads holds nothing. When writers overtake it, it moves on to the newest commit, so each lookup or step is
/// right for some moment, but two may not be for the same. That serves the versioned tables, where a generation never
/// changes. For anything else there is at_one_moment().
class Transaction {
 public:
  enum class Kind { read, write };
  /// `added_bytes` bounds what a write adds, beyond three times the index's size.
  Transaction(Database& database, Kind kind, std::uint64_t added_bytes = 0);
  ~Transaction();
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;

  [[nodiscard]] std::optional<std::string_view> get(Table table, std::string_view key) const;
  /// Visits the keys that start with `prefix` in order, until `visit` returns false. It must not write.
  void scan(Table table, std::string_view prefix, FunctionRef<bool(const Entry&)> visit) const;
  /// The first key that starts with `prefix`, copied so that the caller can write.
  [[nodiscard]] std::optional<std::string> first_key(Table table, std::string_view prefix = {}) const;

  void put(Table table, std::string_view key, std::string_view value);
  /// Returns whether the key was there.
  bool erase(Table table, std::string_view key);
  /// Puts this write's frame in a log of its own, for which a checkpoint is then due. Call before any change.
  void start_new_log();
  /// With `syncs_journal`, the caller will sync the journal afterwards.
  void commit(bool syncs_journal = false);
  /// False if the last commit was of format 1.
  [[nodiscard]] bool has_all_tables() const { return roots_->tables.has_all; }

  // The rest is for a transaction that reads.

  /// How many entries the table has by LMDB's own count.
  [[nodiscard]] std::uint64_t count(Table table) const { return tree(table).entries; }
  /// Throws Corrupt unless a walk over the table's pages finds that many. Keep writers out meanwhile.
  void check_count(Table table) const;
  /// Whether that is quick.
  [[nodiscard]] bool is_small(Table table) const { return tree(table).leaves <= 64; }
  /// Throws Corrupt for damage to the free list or a branch, or a page with two uses. Keep writers out meanwhile.
  void check_branches() const;
  /// The ID of the commit that it is reading.
  [[nodiscard]] std::uint64_t commit_id() const { return roots_->id; }
  /// Whether it has yet to be overtaken.
  [[nodiscard]] bool is_intact() const { return roots_->is_intact(); }
  /// Has `check` run each time that it has moved on. What that throws reaches the caller of the lookup.
  void check_after_moving(std::function<void()> check) { check_after_moving_ = std::move(check); }
  /// Repeats `look`, which must be short, until one run of it has seen a single commit. Returns its result.
  template <class Look>
  auto at_one_moment(const Look& look) const {
    while (true) {
      const std::uint64_t before = commit_id();
      auto result = look();
      if (commit_id() == before) return result;
    }
  }

 private:
  friend class Cursor;

  [[nodiscard]] const Tree& tree(Table table) const { return roots_->tables[table]; }
  [[nodiscard]] unsigned handle(Table table) const { return database_.environment_->handle(table); }
  void put_in_lmdb(Table table, std::string_view key, std::string_view value);
  /// Before LMDB is led to that key.
  void check_pages_around(Table table, std::string_view key) const;
  void move_on() const;
  [[noreturn]] void fail_damaged(Table table) const;

  Database& database_;
  /// Null in one that reads.
  MDB_txn* lmdb_ = nullptr;
  mutable std::shared_ptr<const Roots> roots_;
  std::function<void()> check_after_moving_;
  mutable bool checking_ = false;
  /// A change may be in the journal and not in LMDB.
  mutable bool has_failed_ = false;
  /// For each table, the KeyBounds within which the pages have been checked. Empty until that is first needed.
  using Bound = std::optional<std::string_view>;
  mutable std::vector<std::map<Bound, Bound>> checked_keys_;
  /// What put_in_lmdb() last wrote, kept for its memory.
  std::string stored_value_;
  /// For the copies of the entries that were read.
  std::array<std::byte, 1024> first_memory_;
  mutable std::pmr::monotonic_buffer_resource memory_{first_memory_.data(), first_memory_.size()};
};

/// Must be destroyed before its transaction ends.
class Cursor {
 public:
  Cursor(const Transaction& transaction, Table table);
  ~Cursor();
  Cursor(const Cursor&) = delete;
  Cursor& operator=(const Cursor&) = delete;

  /// The first entry at or after `key`, which must not be this cursor's own.
  std::optional<Entry> seek(std::string_view key);
  /// A damaged key can lead a search past the entry wanted, so its neighbours are checked unless `is_wanted` accepts
  /// it.
  std::optional<Entry> seek(std::string_view key, FunctionRef<bool(const Entry&)> is_wanted);
  std::optional<Entry> last();
  /// Only after a call that gave an entry.
  std::optional<Entry> next();
  std::optional<Entry> previous();

 private:
  [[nodiscard]] const Path& index_path() const { return transaction_.database_.path_; }
  std::optional<Entry> move_lmdb(int operation, std::string_view key = {});
  std::optional<Entry> seek_lmdb(std::string_view key, FunctionRef<bool(const Entry&)> is_wanted);

  /// Runs `read` on the pages, and again on a newer commit's for as long as it is overtaken.
  void on_pages(FunctionRef<void(PageCursor&)> read);
  /// These throw BadPage.
  /// Puts `pages` at or after `entry_`, and returns whether there is anything.
  bool find_again(PageCursor& pages);
  void arrive(const PageCursor& pages, bool found);
  void settle_on(const Node& node);
  [[nodiscard]] Entry checked_copy(const Node& node);
  void require_intact() const;

  const Transaction& transaction_;
  const Table table_;
  MDB_cursor* lmdb_ = nullptr;

  std::shared_ptr<const Roots> roots_;
  std::optional<PageCursor> pages_;
  /// Whether `pages_` is on `entry_`.
  bool on_entry_ = false;
  std::optional<Entry> entry_;
  /// An entry is copied to the spare one, so that the last stays whole if that fails.
  std::span<char> copy_;
  std::span<char> spare_copy_;
};

}  // namespace tstore::index
