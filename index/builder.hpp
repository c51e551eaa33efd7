// Filling a new index, in commits of bounded size.
#pragma once

#include "index/transaction.hpp"

namespace tstore::index {

/// It keeps no journal, and syncs only at the end.
class Builder {
 public:
  /// Replaces any index in that folder.
  explicit Builder(const Path& folder);

  void put(Table table, std::string_view key, std::string_view value);
  /// A version that has died is listed under `holder`, which is the generation that needs it.
  void put_version(Table table, std::string_view key, std::uint64_t birth, std::uint64_t death, std::string_view record,
                   std::uint64_t holder);
  void erase(Table table, std::string_view key);
  /// Has all that was put so far. It lasts until the next change.
  [[nodiscard]] const Transaction& contents() const { return *transaction_; }
  void finish();

 private:
  void note_change(std::size_t bytes);

  Database database_;
  std::optional<Transaction> transaction_;
  std::size_t bytes_ = 0;
};

}  // namespace tstore::index
