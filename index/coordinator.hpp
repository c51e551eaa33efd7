// What the index needs of the store's locks.
#pragma once

#include <cstdint>

#include "mmap/base/function_ref.hpp"

namespace tstore::index {

/// This base class serves an index that no other process can reach.
class Coordinator {
 public:
  virtual ~Coordinator() = default;

  /// Runs `open` while no other process opens LMDB. If LMDB's first opener fails or dies, one that was waiting for it
  /// takes the older of the two meta pages for the newest.
  virtual void take_turn_to_open(FunctionRef<void()> open) const { open(); }
  /// Runs `commit`, during which is_committing(id) is true in every process.
  virtual void announce_commit(std::uint64_t /*id*/, FunctionRef<void()> commit) const { commit(); }
  [[nodiscard]] virtual bool is_committing(std::uint64_t /*id*/) const { return false; }
};

}  // namespace tstore::index
