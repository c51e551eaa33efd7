// What differs between two generations, by name and box.
#pragma once

#include "store/generations/generation_reader.hpp"

namespace tstore {

/// Both are pinned, and either may be the earlier.
[[nodiscard]] std::vector<Difference> compare_generations(GenerationReader& before, GenerationReader& after);

}  // namespace tstore
