// What --json prints.
#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "mmap/base/text.hpp"

namespace tstore::cli {

using Json = nlohmann::ordered_json;

/// Paths need not be UTF-8, and JSON must.
[[nodiscard]] inline std::string json_text(const Json& value) {
  return escape_unprintable_in_json(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

inline void print_json(const Json& value) { fmt::print("{}\n", json_text(value)); }

}  // namespace tstore::cli
