// Freeing the versions that no pin or tag needs.
#pragma once

#include "store/generations/index_write.hpp"

namespace tstore {

struct Reclaimed {
  /// How many it looked at. Fewer than the budget means that nothing is left to do.
  std::size_t versions = 0;
  std::uint64_t bytes = 0;
};

/// Call before any other change in `write`. The newest generation counts as pinned.
Reclaimed reclaim(IndexWrite& write, std::size_t budget);

/// The generations that some process has pinned, below `end`, in order.
[[nodiscard]] std::vector<Generation> pinned_generations(const SharedStore& store, Generation end);

}  // namespace tstore
