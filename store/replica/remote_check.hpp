// Fetching and checking all that a remote's newest version and tags need.
#pragma once

#include "store/replica/remote.hpp"

namespace tstore {

/// As Store::verify. Damage that several share is reported for the first.
[[nodiscard]] std::vector<Damage> verify_remote(const Remote& remote, const ProgressCallback& progress);

}  // namespace tstore
