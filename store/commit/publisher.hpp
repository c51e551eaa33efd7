// Writing a draft into the index as the next generation.
#pragma once

#include "store/commit/draft.hpp"
#include "store/maintenance/upkeep.hpp"

namespace tstore {

/// The draft must agree with the newest generation. Throws Exists or NotFound for a tag. The caller commits.
[[nodiscard]] Committed publish_draft(Update& update, const Draft& draft);

}  // namespace tstore
