#include "store/engine/text.hpp"

#include <fmt/format.h>

#include <boost/locale/utf.hpp>
#include <nlohmann/json.hpp>

namespace tstore {
namespace {

namespace utf = boost::locale::utf;

constexpr std::size_t longest_quote = 400;

template <class Test>
bool any_code_point(std::string_view text, const Test& test) {
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    if (test(utf::utf_traits<char>::decode(next, end))) return true;
  }
  return false;
}

}  // namespace

bool is_utf8(std::string_view text) {
  return !any_code_point(text, [](utf::code_point point) { return point == utf::illegal || point == utf::incomplete; });
}

bool has_control_character(std::string_view utf8) {
  return any_code_point(utf8, [](utf::code_point point) { return point < 0x20 || (point >= 0x7F && point < 0xA0); });
}

bool is_json(std::string_view text) {
  // The parser would stop at a zero byte and skip a byte-order mark, and neither could be embedded in a document.
  return text.find('\0') == std::string_view::npos && !text.starts_with('\xEF') && nlohmann::json::accept(text);
}

std::string quote(std::string_view text) {
  const std::string_view shown = text.substr(0, longest_quote);
  const std::string_view more = shown.size() < text.size() ? "..." : "";
  if (is_utf8(shown) && !has_control_character(shown)) return fmt::format("'{}{}'", shown, more);
  // Not fmt's "{:?}", which aborts on some invalid UTF-8.
  std::string escaped;
  for (const unsigned char byte : shown)
    escaped += fmt::format(fmt::runtime(byte < ' ' || byte > '~' ? "\\x{:02x}" : "{:c}"), byte);
  return fmt::format("'{}{}'", escaped, more);
}

}  // namespace tstore
