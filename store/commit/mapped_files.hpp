// What a commit does to the files of mapped tensors, before and after it is published.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// Returns the locks that keep writers away from existing files being frozen. Nobody else can reach a new one.
[[nodiscard]] std::vector<File> sync_mapped_files(Draft& draft);
/// Shows the committed shapes to other programs. Failures are only logged.
void update_mapped_headers(const Draft& draft, const std::vector<File>& frozen);

}  // namespace tstore
