// The pieces of what people type: lists, brackets and numbers.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace tstore::tokens {

[[nodiscard]] std::string_view trimmed(std::string_view text);
/// Removes a pair of brackets from around the text, if they are there.
bool unwrap(std::string_view& text, std::string_view brackets);
/// The trimmed parts between the separators that are outside square brackets.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);
/// As in Python, a comma may follow the last item.
[[nodiscard]] std::vector<std::string_view> list_items(std::string_view text);

/// Nothing unless the whole text is a number that T can hold.
template <class T>
std::optional<T> to_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// Throws InvalidArgument.
[[nodiscard]] std::int64_t parse_integer(std::string_view text);
/// Whether the text is `second` and not `first`. Throws InvalidArgument if it is neither.
[[nodiscard]] bool parse_either(std::string_view text, std::string_view first, std::string_view second);

}  // namespace tstore::tokens
