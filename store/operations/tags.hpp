// Adding, moving and removing tags. Each checks its arguments before it changes anything.
#pragma once

#include "store/commit/draft.hpp"

namespace tstore {

/// Whether the name is free is left to the commit.
void add_tag(Draft& draft, std::string_view name, const TagOptions& options);
void remove_tag(Draft& draft, std::string_view name);

}  // namespace tstore
