// Checks on the text that users store.
#pragma once

#include <string>
#include <string_view>

namespace tstore {

[[nodiscard]] bool is_utf8(std::string_view text);
/// Unicode's C0 and C1 controls, and DEL.
[[nodiscard]] bool has_control_character(std::string_view utf8);
/// Whether it is exactly one JSON value.
[[nodiscard]] bool is_json(std::string_view text);
/// In single quotes, shortened and escaped as needed to be safe in a message.
[[nodiscard]] std::string quote(std::string_view text);

}  // namespace tstore
