// Removing the objects that no version needs.
#pragma once

#include "store/replica/remote.hpp"

namespace tstore {

/// Writes HEAD with the next epoch, and if `now` without the replaced versions. Returns false if HEAD has changed.
[[nodiscard]] bool raise_epoch(Remote& remote, bool now);
/// Whether a version needs a pack that is missing or too short, or has a damaged manifest or map. It reads no chunk.
[[nodiscard]] bool is_incomplete(const Remote& remote);
/// As gc().
Traffic collect_garbage(const std::shared_ptr<ObjectStore>& objects, const GcOptions& options);

}  // namespace tstore
