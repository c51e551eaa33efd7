// What the journal and a damaged index's pages still hold, gathered in an index of its own.
#pragma once

#include <set>

#include "index/builder.hpp"
#include "index/journal/replay.hpp"
#include "index/salvage.hpp"
#include "index/versions.hpp"
#include "store/disk/file_maps.hpp"

namespace tstore {

/// It has only the tables from which the others follow. Its entries need not agree with each other.
class Findings {
 public:
  /// Works in the empty folder `place`. Borrows `salvage` and `store`.
  Findings(index::Salvage& salvage, const std::optional<index::JournalRun>& journal, const Folder& store,
           const Path& place, FunctionRef<void()> check_interrupt);

  struct Version {
    std::string key;
    Generation birth;
    Generation death;
    std::string record;
    /// It stands in for what the index has lost, and may be outdated.
    bool is_guess = false;
  };
  /// Visits each key's versions, newest first, after making them agree with each other and with header().
  void for_each_key(index::Table table, std::string_view prefix,
                    FunctionRef<void(std::span<const Version>)> visit) const;

  [[nodiscard]] const index::Transaction& entries() const { return index_.contents(); }
  [[nodiscard]] const index::Header& header() const { return header_; }
  /// The last intact record in the segments of each chunk whose entries may be lost.
  [[nodiscard]] std::map<std::string, index::Address> search_segments(FunctionRef<void()> check_interrupt);

  const index::Salvage& salvage;

 private:
  void take(index::Table table, const index::Entry& entry);
  void consider(index::Table table, const index::Entry& entry);
  [[nodiscard]] bool is_intact(std::string_view key, const index::Address& address);

  const Folder& store_;
  FileMaps maps_{store_};
  index::Builder index_;
  index::Header header_;
};

}  // namespace tstore
