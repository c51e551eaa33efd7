// Making the next generation equal to a tagged one.
#pragma once

#include "store/commit/generation_writer.hpp"

namespace tstore {

/// New versions share the records of the tagged ones. Throws Unsupported if the tag lacks a mapped tensor's elements,
/// and Exists if a tensor that tags leave out is in the way.
void restore(GenerationWriter& writer, Generation tagged, const RestoreOptions& options);

}  // namespace tstore
