// What a restore does to the files of mapped tensors, before and after it is published.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// Makes the draft a restore. It changes no element that anyone sees, so it can fail or be interrupted. It takes the
/// length lock of each tensor whose elements will be put back in place. Throws NotFound, or Corrupt for a damaged copy.
void prepare_restore(Draft& draft, std::string_view tag, const RestoreOptions& options);

/// Puts those elements back, with the length locks still held. After a crash or failure here, restoring again does it.
void restore_in_place(const Draft& draft);

}  // namespace tstore
