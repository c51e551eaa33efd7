// Checking the text that users store, and showing it safely.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace tstore {

[[nodiscard]] bool is_utf8(std::string_view text);
/// Unicode's C0 and C1 controls, and DEL.
[[nodiscard]] bool has_control_character(std::string_view utf8);
/// Spells out what could drive a terminal, reorder a line or pass unseen: control, formatting and invisible characters,
/// and bytes that are not UTF-8.
[[nodiscard]] std::string escape_unprintable(std::string_view text);
/// The same JSON value on one line, with those characters as JSON's own escapes.
[[nodiscard]] std::string escape_unprintable_in_json(std::string_view json);
/// In single quotes, shortened and escaped as needed to be safe in a message.
[[nodiscard]] std::string quote(std::string_view text);
/// The first ten in quotes, and how many more there are.
[[nodiscard]] std::string quote_some(std::span<const std::string> names);
/// Such as "1.5 GiB".
[[nodiscard]] std::string format_bytes(std::uint64_t bytes);
/// Two digits for each byte, in lower case.
[[nodiscard]] std::string to_hex(std::span<const std::byte> bytes);

}  // namespace tstore
