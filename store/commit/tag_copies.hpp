// Keeping the elements of mapped tensors for a tag, since nothing else holds them still.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// Whether the draft makes a tag that keeps them.
[[nodiscard]] inline bool keeps_mapped_elements(const Draft& draft) {
  return std::ranges::any_of(draft.new_tags,
                             [](const NewTag& tag) { return !tag.at && tag.options.mapped == Mapped::keep; });
}

/// Gives the draft a durable copy of each persistent mapped tensor that can change, or a share in the last copy if that
/// is the same. After the draft has moved to a newer generation, it redoes only what that has outdated.
void copy_for_tag(Draft& draft);

/// Takes the length lock of each tensor that has outgrown its copy, so that the next copy lasts.
void stop_growth_of_copied(Draft& draft);

}  // namespace tstore
