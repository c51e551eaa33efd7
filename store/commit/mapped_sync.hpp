// What a commit does to the files of mapped tensors, before and after it is published.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// Gives a new constant tensor its checksum, and takes the write permission from its file. Throws Busy.
void seal_new_file(Draft& draft, TensorEdit& edit);

/// Returns the locks that keep writers away from existing files being frozen. Nobody else can reach a new one.
[[nodiscard]] std::vector<File> sync_mapped_files(Draft& draft);
/// Shows other programs the committed shapes, and which files are constant. Failures are only logged.
void show_mapped_files(const Draft& draft);

}  // namespace tstore
