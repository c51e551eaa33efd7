// Results that C owns: each is one block, with all that it points to, for tstore_free().
#pragma once

#include <string>
#include <vector>

#include <tstore/tstore.h>
#include <tstore/reports.hpp>

namespace tstore::c {

/// These throw Unsupported for text with a zero byte, at which C would cut it.
[[nodiscard]] char* new_text(const std::string& text);
[[nodiscard]] char** new_texts(const std::vector<std::string>& texts);
[[nodiscard]] tstore_info* new_info(const TensorInfo& info);

/// The keys of a map.
template <class Map>
[[nodiscard]] char** new_keys(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return new_texts(keys);
}

/// With -1 for a ragged axis.
[[nodiscard]] Shape shape_for_c(Shape shape);

}  // namespace tstore::c
