// Copying a store that is in use.
#pragma once

#include "store/runtime/connection.hpp"

namespace tstore {

/// Returns the names of the tensors whose data is damaged, in the backup as in the store. Throws Corrupt, and leaves
/// nothing, if the index is damaged. The backup gets no wider permissions than `model`, which has the same data files.
[[nodiscard]] std::vector<std::string> back_up(Connection& connection, const Folder& model, const Path& destination,
                                               const ProgressCallback& progress);

}  // namespace tstore
