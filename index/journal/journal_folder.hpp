// The journal's files. Checkpoint n, followed by logs n and up, gives all that the index holds.
#pragma once

#include "index/records.hpp"
#include "mmap/file.hpp"

namespace tstore::index {

class JournalFolder {
 public:
  /// `index` is the path of the index file.
  explicit JournalFolder(Path index) : index_(std::move(index)) {}

  [[nodiscard]] Path path() const { return index_.parent_path() / "journal"; }
  [[nodiscard]] Path log(std::uint64_t number) const { return path() / fmt::format("{}.log", number); }
  [[nodiscard]] Path checkpoint(std::uint64_t number) const { return path() / fmt::format("{}.checkpoint", number); }
  [[nodiscard]] Path unfinished_checkpoint() const { return path() / "checkpoint.new"; }
  /// Those that have a log or a checkpoint, rising.
  [[nodiscard]] std::vector<std::uint64_t> numbers() const;

  /// Replaces any file of that name. Whoever can use the index can use it.
  [[nodiscard]] File create(const Path& file) const;
  void remove(std::uint64_t number) const;
  /// Makes the frames up to `position` durable.
  void sync(const JournalPosition& position) const;
  /// Whether it has a committed frame after `position`, which the index then lacks.
  [[nodiscard]] bool is_ahead_of(const JournalPosition& position) const;

 private:
  Path index_;
};

}  // namespace tstore::index
