// Guessing what a mistyped name meant.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tstore {

/// Such as "did you mean 'images'?", or `otherwise` if no known name is near. It offers up to three that are as near.
[[nodiscard]] std::string suggest(std::string_view typed, const std::vector<std::string>& known,
                                  std::string_view otherwise);

}  // namespace tstore
