// Reading back what the index held from the journal.
#pragma once

#include "index/journal/blocks.hpp"
#include "index/journal/journal_folder.hpp"

namespace tstore::index {

/// The longest run of a checkpoint and frames that is whole. Nobody may write meanwhile.
struct JournalRun {
  /// Nothing if no checkpoint is usable. With no `store`, that of any store will do.
  [[nodiscard]] static std::optional<JournalRun> find(const JournalFolder& folder, std::optional<std::uint64_t> store);
  /// Visits the changes that lead from an empty index to the one at `sequence`. `on_bytes` is told of each block.
  void replay(const JournalFolder& folder, ChangeVisitor visit, FunctionRef<void(std::uint64_t)> on_bytes) const;

  std::uint64_t store = 0;
  std::uint64_t checkpoint = 0;
  /// The checkpoint has all frames up to this one, and parts of later ones.
  std::uint64_t first_sequence = 0;
  std::uint64_t sequence = 0;
  std::uint64_t bytes = 0;
  /// In which the last frame was written.
  std::uint64_t boot = 0;
  /// Whether nothing follows but the start of a frame. Otherwise the journal is damaged, and may have had more.
  bool ends_cleanly = false;
};

}  // namespace tstore::index
