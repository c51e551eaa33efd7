// What the pages of a damaged index still hold.
#pragma once

#include "index/entry_bytes.hpp"
#include "index/meta_page.hpp"
#include "index/page_walk.hpp"
#include "index/records.hpp"

namespace tstore::index {

/// Nobody may write to the file meanwhile.
class Salvage {
 public:
  using Visitor = FunctionRef<void(Table, const Entry&)>;

  /// Finds the newest commit in any bytes at all, which it borrows.
  explicit Salvage(Bytes file);
  Salvage(const Salvage&) = delete;
  Salvage& operator=(const Salvage&) = delete;

  /// Nothing in format 1, or if no commit was found.
  [[nodiscard]] const std::optional<JournalPosition>& position() const { return commit_.position; }
  /// Whether a meta page vouches for that commit. Otherwise it may not have been the last, or never have been made.
  [[nodiscard]] bool is_vouched_for() const { return commit_.meta && commit_.meta->id() >= newest_id_; }
  /// 0 if nothing tells.
  [[nodiscard]] std::uint64_t generation() const { return commit_.order[0]; }
  [[nodiscard]] bool has_pages() const { return pages_.count() > 2; }

  /// The commit's entries, each table in order. Call once, before the rest.
  void visit_reachable(Visitor visit);
  /// Whether the commit may have had such an entry, which was not visited.
  [[nodiscard]] bool is_lost(Table table, std::string_view key) const;
  /// The same for any key that starts with `prefix`.
  [[nodiscard]] bool has_lost(Table table, std::string_view prefix = {}) const;
  /// The entries with lost keys in all other pages. They may be outdated, and a key may come many times.
  void visit_leftovers(Visitor visit) const;

 private:
  struct Commit {
    std::optional<Tables> tables;
    std::optional<MetaPage> meta;
    std::optional<JournalPosition> position;
    /// Rises from each commit to the next.
    std::array<std::uint64_t, 4> order{};
  };
  /// Between two entries that were found.
  struct Gap {
    std::string after;
    std::optional<std::string> before;
  };

  bool consider(const Tree& tables, std::optional<MetaPage> meta);
  void walk_table(Table table, Visitor visit);
  void visit_leftovers_in(std::uint64_t page, Visitor visit) const;

  Pages pages_;
  Commit commit_;
  /// Of any meta page, even one that leads nowhere.
  std::uint64_t newest_id_ = 0;
  std::vector<bool> free_;
  Pages pages_in_use_;
  std::optional<PageWalk> walk_;
  std::array<std::vector<Gap>, table_count> gaps_;
};

}  // namespace tstore::index
