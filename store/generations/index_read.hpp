// Reading the index, and what it says of generations and files.
#pragma once

#include "index/versions.hpp"
#include "store/runtime/commit_lock.hpp"

namespace tstore {

/// One read of the index. It holds up no writer, and moves on to newer commits as they overtake it.
class IndexRead {
 public:
  explicit IndexRead(SharedStore& store);
  /// What holds for a generation below the floor: that a pin or tag may keep it, or that it has expired regardless.
  enum class Below { kept, expired };
  /// Throws Expired, now or in any later lookup, if the reclaimer may have freed anything that `generation` sees.
  IndexRead(SharedStore& store, Generation generation, Below floor = Below::kept);

  /// Whether `header` belongs to the commit that the transaction is reading.
  [[nodiscard]] bool is_at_header() const { return transaction.commit_id() == first_commit_id_; }

 private:
  /// On a network only, where taking a lock is also what refreshes this machine's copy of the pages.
  std::optional<CommitLock> no_writers_;
  index::Transaction transaction_;
  const std::uint64_t first_commit_id_ = transaction_.commit_id();

 public:
  const index::Transaction& transaction = transaction_;
  const index::Header header;
};

/// As IndexRead has it, but reads the index only if that has changed.
[[nodiscard]] Generation newest_generation(SharedStore& store);
/// Throws Corrupt if it is missing.
[[nodiscard]] index::Header read_header(const index::Transaction& transaction);
[[nodiscard]] bool is_tagged(const index::Transaction& transaction, Generation generation);
/// Whether everything that the generation sees is still there.
[[nodiscard]] bool is_readable(const index::Transaction& transaction, const index::Header& header,
                               Generation generation);
[[nodiscard]] std::optional<index::Segment> find_segment(const index::Transaction& transaction, Id id);
/// Whether the index has a use for the file. A mapped one is needed while its tensor lives, a constant version does, or
/// it is a tag's copy.
[[nodiscard]] bool is_needed(const index::Transaction& transaction, DataFile kind, Id id);

}  // namespace tstore
