#include "tools/formats/parse/tokens.hpp"

#include <algorithm>

#include "mmap/base/fail.hpp"

namespace tstore::tokens {

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view space = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(space), text.size()));
  return text.substr(0, text.find_last_not_of(space) + 1);
}

bool unwrap(std::string_view& text, std::string_view brackets) {
  if (text.size() < 2 || text.front() != brackets[0] || text.back() != brackets[1]) return false;
  text = trimmed(text.substr(1, text.size() - 2));
  return true;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  std::size_t start = 0;
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '[') ++depth;
    if (text[i] == ']') --depth;
    if (text[i] != separator || depth != 0) continue;
    parts.push_back(trimmed(text.substr(start, i - start)));
    start = i + 1;
  }
  parts.push_back(trimmed(text.substr(start)));
  return parts;
}

std::vector<std::string_view> list_items(std::string_view text) {
  auto items = split(text, ',');
  if (items.back().empty()) items.pop_back();
  return items;
}

std::int64_t parse_integer(std::string_view text) {
  const auto value = to_number<std::int64_t>(text);
  if (!value) fail<InvalidArgument>("'{}' is not a 64-bit integer", text);
  return *value;
}

bool parse_either(std::string_view text, std::string_view first, std::string_view second) {
  if (text != first && text != second) fail<InvalidArgument>("'{}' is neither '{}' nor '{}'", text, first, second);
  return text == second;
}

}  // namespace tstore::tokens
