#include "tools/formats/csv/cells.hpp"

#include <array>
#include <limits>

namespace tstore::formats::csv {
namespace {

constexpr std::string_view minus_sign = "\u2212";
constexpr std::string_view no_break_space = "\u00A0";

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool starts_with_digit(std::string_view text) { return !text.empty() && is_digit(text.front()); }

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::size_t take_digits(std::string_view& text) {
  const auto count = static_cast<std::size_t>(std::ranges::find_if_not(text, is_digit) - text.begin());
  text.remove_prefix(count);
  return count;
}

/// Takes groups of three digits, each after the same separator, and tells whether there were any.
bool take_thousands(std::string_view& text, char decimal) {
  // The last four are the no-break, narrow no-break and thin spaces, and the typographic apostrophe.
  for (const std::string_view mark : {decimal == '.' ? "," : ".", "'", " ", "\u00A0", "\u202F", "\u2009", "\u2019"}) {
    if (!text.starts_with(mark)) continue;
    const std::size_t size = text.size();
    for (auto rest = text; take(rest, mark) && take_digits(rest) == 3;) text = rest;
    return text.size() < size;
  }
  return false;
}

CellKind kind_of_unsigned(std::string_view text, char decimal) {
  const bool has_leading_zero = text.starts_with('0');
  std::size_t digits = take_digits(text);
  const bool may_be_grouped = digits >= 1 && digits <= 3 && !has_leading_zero;
  const bool is_grouped = may_be_grouped && !text.empty() && text.front() != decimal && take_thousands(text, decimal);
  if (text.empty()) return digits > 0 ? CellKind::integer : CellKind::text;
  if (text == ",") return CellKind::text;  // "1." is a number, but "1," is one and its delimiter.
  if (take(text, {&decimal, 1})) digits += take_digits(text);
  if (!is_grouped && (take(text, "e") || take(text, "E"))) {
    if (!take(text, "-")) take(text, "+");
    if (take_digits(text) == 0) return CellKind::text;
  }
  return digits > 0 && text.empty() ? CellKind::real : CellKind::text;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  if (starts_with_digit(text) && is_digit(text.back())) return text;
  for (const std::string_view space : {std::string_view(" "), no_break_space}) {
    while (text.starts_with(space)) text.remove_prefix(space.size());
    while (text.ends_with(space)) text.remove_suffix(space.size());
  }
  return text;
}

std::optional<Dress> dress_of(std::string_view cell) {
  if (cell.empty() || (is_digit(cell.back()) && is_digit(cell[cell.size() > 1 && cell[0] == '-' ? 1 : 0])))
    return std::nullopt;
  Dress dress{.bare = trimmed(cell)};
  std::string_view& rest = dress.bare;
  const auto take_sign = [&] {
    if (dress.is_negative) return;
    dress.has_brackets = rest.size() > 2 && rest.starts_with('(') && rest.ends_with(')');
    if (dress.has_brackets) rest = rest.substr(1, rest.size() - 2);
    dress.is_negative = dress.has_brackets || take(rest, "-") || take(rest, minus_sign);
    if (!dress.is_negative) take(rest, "+");
  };
  take_sign();
  for (const std::string_view symbol : {"%", "$", "\u20AC", "\u00A3", "\u00A5", "\u20B9"}) {
    const bool leads = symbol != "%" && take(rest, symbol);
    if (!leads && !rest.ends_with(symbol)) continue;
    rest = trimmed(leads ? rest : rest.substr(0, rest.size() - symbol.size()));
    dress.symbol = symbol;
    take_sign();
    break;
  }
  return dress.has_brackets || !dress.symbol.empty() ? std::optional(dress) : std::nullopt;
}

std::optional<bool> truth_of(std::string_view cell) {
  if (cell == "T" || is_word(cell, "true")) return true;
  if (cell == "F" || is_word(cell, "false")) return false;
  return std::nullopt;
}

bool is_missing_text(std::string_view cell) {
  constexpr auto words =
      std::to_array<std::string_view>({"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None", "NaN", "nan"});
  return cell.size() <= 4 && std::ranges::count(words, cell) != 0;
}

CellKind kind_of_cell(std::string_view cell, char decimal) {
  cell = trimmed(cell);
  if (const auto dress = dress_of(cell))
    return dress->bare.find_first_of("eE") == std::string_view::npos ? kind_of_unsigned(dress->bare, decimal)
                                                                     : CellKind::text;
  std::string_view rest = cell;
  if (!take(rest, "-") && !take(rest, "+")) take(rest, minus_sign);
  if (starts_with_digit(rest) || rest.starts_with(decimal)) return kind_of_unsigned(rest, decimal);
  if (is_any_word(rest, {"nan", "inf", "infinity"})) return CellKind::real;
  return is_any_word(cell, {"", "na", "n/a", "#n/a", "<na>", "null", "none"}) ? CellKind::missing : CellKind::text;
}

Readings readings_of(std::string_view cell, std::optional<char> decimal) {
  const CellKind kind = kind_of_cell(cell, decimal.value_or('.'));
  if (decimal || (kind == CellKind::integer && std::ranges::find(cell, ',') == cell.end())) return {kind, kind};
  return {kind, kind_of_cell(cell, ',')};
}

std::string plain_number(std::string_view cell, char decimal) {
  cell = trimmed(cell);
  if (const auto dress = dress_of(cell))
    return (dress->is_negative ? "-" : "") + plain_number(dress->bare, decimal) + (dress->symbol == "%" ? "e-2" : "");
  std::string plain = take(cell, minus_sign) ? "-" : "";
  for (const char c : cell) {
    if (c == decimal) {
      plain += '.';
    } else if (is_digit(c) || c == '-' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      plain += c;
    }
  }
  return plain;
}

double value_of(std::string_view cell, char decimal) {
  double value = 0;
  const bool is_read = (decimal == '.' && parse_plain(cell, value)) || parse_plain(plain_number(cell, decimal), value);
  return is_read ? value : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace tstore::formats::csv
