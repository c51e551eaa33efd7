// Copying a tensor in blocks of bounded size.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// `from` may be the draft itself.
DescriptorPointer copy_tensor(Draft& draft, GenerationReader& from, const Descriptor& source, std::string_view name,
                              const CopyOptions& options);

}  // namespace tstore
