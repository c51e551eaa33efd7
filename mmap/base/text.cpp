#include "mmap/base/text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/locale/utf.hpp>
#include <vector>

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

bool is_invalid(utf::code_point point) { return point == utf::illegal || point == utf::incomplete; }
bool is_control(utf::code_point point) { return point < 0x20 || (point >= 0x7F && point < 0xA0); }

/// Unicode's categories Cf, Zl and Zp, and its property Default_Ignorable_Code_Point.
bool is_invisible(utf::code_point point) {
  static constexpr auto ranges = std::to_array<std::pair<utf::code_point, utf::code_point>>(
      {{0xAD, 0xAD},       {0x34F, 0x34F},     {0x600, 0x605},     {0x61C, 0x61C},     {0x6DD, 0x6DD},
       {0x70F, 0x70F},     {0x890, 0x891},     {0x8E2, 0x8E2},     {0x115F, 0x1160},   {0x17B4, 0x17B5},
       {0x180B, 0x180F},   {0x200B, 0x200F},   {0x2028, 0x202E},   {0x2060, 0x206F},   {0x3164, 0x3164},
       {0xFE00, 0xFE0F},   {0xFEFF, 0xFEFF},   {0xFFA0, 0xFFA0},   {0xFFF0, 0xFFFB},   {0x110BD, 0x110BD},
       {0x110CD, 0x110CD}, {0x13430, 0x1343F}, {0x1BCA0, 0x1BCA3}, {0x1D173, 0x1D17A}, {0xE0000, 0xE0FFF}});
  const auto* range = std::ranges::find_if(ranges, [&](const auto& bounds) { return point <= bounds.second; });
  return range != ranges.end() && point >= range->first;
}

/// `spell` gets each unprintable character. `spell_byte` gets each byte that starts none.
template <class Spell, class SpellByte>
std::string escape(std::string_view text, const Spell& spell, const SpellByte& spell_byte) {
  std::string shown;
  for (const char *next = text.data(), *end = next + text.size(); next != end;) {
    const char* const start = next;
    const utf::code_point point = utf::utf_traits<char>::decode(next, end);
    if (is_invalid(point)) {
      shown += spell_byte(static_cast<unsigned char>(*start));
      next = start + 1;
    } else if (is_control(point) || is_invisible(point)) {
      shown += spell(point);
    } else {
      shown.append(start, next);
    }
  }
  return shown;
}

}  // namespace

bool is_utf8(std::string_view text) {
  unsigned char all_bits = 0;
  for (const char byte : text) all_bits |= static_cast<unsigned char>(byte);
  return all_bits < 0x80 || !any_code_point(text, is_invalid);
}

bool has_control_character(std::string_view utf8) { return any_code_point(utf8, is_control); }

std::string escape_unprintable(std::string_view text) {
  // Not fmt's "{:?}", which aborts on some invalid UTF-8.
  const auto spell = [](utf::code_point point) {
    if (point <= 0xFF) return fmt::format("\\x{:02x}", point);
    return point <= 0xFFFF ? fmt::format("\\u{:04x}", point) : fmt::format("\\U{:08x}", point);
  };
  return escape(text, spell, spell);
}

std::string escape_unprintable_in_json(std::string_view json) {
  const auto spell = [](utf::code_point point) {
    // JSON has these only as white space between tokens.
    if (point < 0x20) return std::string(" ");
    std::vector<char16_t> units;
    utf::utf_traits<char16_t>::encode(point, std::back_inserter(units));
    std::string escapes;
    for (const unsigned unit : units) escapes += fmt::format("\\u{:04x}", unit);
    return escapes;
  };
  return escape(json, spell, [](unsigned char) { return "\\ufffd"; });
}

std::string quote(std::string_view text) {
  return fmt::format("'{}{}'", escape_unprintable(text.substr(0, longest_quote)),
                     text.size() > longest_quote ? "..." : "");
}

std::string quote_some(std::span<const std::string> names) {
  constexpr std::size_t most_named = 10;
  std::string list;
  for (std::size_t i = 0; i < std::min(names.size(), most_named); ++i) list += (i > 0 ? ", " : "") + quote(names[i]);
  if (names.size() > most_named) list += fmt::format(" and {} more", names.size() - most_named);
  return list;
}

std::string format_bytes(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double amount = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; amount >= 1023.95; ++unit) amount /= 1024;
  return fmt::format("{:.1f} {}", amount, units[unit]);
}

std::string to_hex(std::span<const std::byte> bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

}  // namespace tstore
