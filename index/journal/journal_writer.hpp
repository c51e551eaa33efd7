// Adding a frame to the journal for each index write.
#pragma once

#include "index/journal/blocks.hpp"
#include "index/journal/journal_folder.hpp"

namespace tstore::index {

/// For one index write at a time, under the commit lock. The steps are begin(), add() for each change, end() just
/// before LMDB commits, and then seal() or abandon().
///
/// LMDB stays the authority. So nothing here is synced, and a failure fails no commit: the position then says that the
/// log is broken, and the next write starts another.
class JournalWriter {
 public:
  JournalWriter(JournalFolder folder, std::uint64_t store) : folder_(std::move(folder)), store_(store) {}

  /// Whether the log is open and ends just where `committed` says, so that there is nothing to look into.
  [[nodiscard]] bool is_at(const JournalPosition& committed) const noexcept;
  /// The journal must not be ahead of `committed`. Cuts off any frame that was never committed.
  void begin(const JournalPosition& committed, bool is_at_it) noexcept;
  void start_new_log() { starts_log_ = true; }
  void add(const Change& change) noexcept;
  /// Returns the position for the commit to record.
  [[nodiscard]] JournalPosition end(bool will_be_synced) noexcept;
  void seal() noexcept;
  void abandon() noexcept;

 private:
  void find_end();
  [[nodiscard]] bool has_outgrown_checkpoint();
  void write_block(bool is_last, bool is_padded);
  /// Returns whether `work` succeeded, and otherwise gives the frame up.
  bool attempt(FunctionRef<void()> work) noexcept;

  const JournalFolder folder_;
  const std::uint64_t store_;
  std::optional<File> log_;
  std::uint64_t log_number_ = 0;
  /// Of that log's checkpoint, or 0 until it has been seen.
  std::uint64_t checkpoint_bytes_ = 0;

  JournalPosition committed_;
  /// Includes the blocks of this frame so far.
  JournalPosition written_;
  BlockBuilder block_;
  bool starts_log_ = false;
  bool has_written_ = false;
  bool has_failed_ = false;
};

}  // namespace tstore::index
