#include "tools/formats/csv/names.hpp"

#include <csv.h>

#include <nlohmann/json.hpp>

#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/dates.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::string_view digits = "0123456789";

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return text.starts_with(prefix); });
}

bool is_like_formula(std::string_view name) {
  if (name.starts_with('\t') || name.starts_with('\r') || name.starts_with('\n')) return true;
  // The last four are the full-width forms.
  return starts_with_any(trimmed(name), {"=", "+", "-", "@", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"});
}

/// The size of the digit that `text` starts with, which may be a full-width one, or 0.
std::size_t digit_size(std::string_view text) {
  if (text.substr(0, 3) >= "\uFF10" && text.substr(0, 3) <= "\uFF19") return 3;
  return !text.empty() && digits.find(text.front()) != digits.npos ? 1 : 0;
}

std::size_t sign_size(std::string_view text) {
  for (const std::string_view sign : {"\u00A0", "\u00A3", "\u00A5", "\u20AC", "\u2212"}) {
    if (text.starts_with(sign)) return sign.size();
  }
  return std::string_view(" .,:/+-%$()").find(text.front()) != std::string_view::npos ? 1 : 0;
}

/// Whether it has digits, and otherwise only the signs and words of numbers, money, dates and times: 007, 1e5, 5%,
/// (4), $5, 1/2, SEPT2, 3 PM or 2024-01-05T10:00.
bool is_like_quantity(std::string_view name) {
  bool has_digit = false;
  while (!name.empty()) {
    has_digit = has_digit || digit_size(name) > 0;
    std::size_t size = std::max(digit_size(name), sign_size(name));
    if (size == 0) {
      while (size < name.size() && digit_size(name.substr(size)) + sign_size(name.substr(size)) == 0) ++size;
      const std::string_view word = name.substr(0, size);
      const bool joins_digits = has_digit && size < name.size() && is_any_word(word, {"e", "t"});
      if (!joins_digits && month_named(word) == 0 && !(has_digit && is_any_word(word, {"am", "pm"}))) return false;
    }
    name.remove_prefix(size);
  }
  return has_digit;
}

/// Whether a spreadsheet would run or convert the name, or our own import take it for a number.
bool is_at_risk(std::string_view name) {
  return is_like_formula(name) || is_like_quantity(name) || readings_of(name, std::nullopt).is_number() ||
         is_any_word(trimmed(name),
                     {"true", "false", "#n/a", "#div/0!", "#name?", "#null!", "#num!", "#ref!", "#value!"}) ||
         is_word(name.substr(0, 4), "sep=");
}

bool is_like_missing(std::string_view name) { return readings_of(name, std::nullopt).is_missing(); }

/// Whether the cell starts with apostrophes that an export could have put there.
bool is_guarded(std::string_view cell) {
  const std::string_view name = cell.substr(std::min(cell.find_first_not_of('\''), cell.size()));
  return name.size() < cell.size() && (is_at_risk(name) || is_like_missing(name) || WrittenDate::parse(name));
}

std::string quoted_if_needed(std::string cell) {
  // Bare, these starts would mean a comment, a byte-order mark, and to Excel another format.
  if (cell.find_first_of("\",;|\t\r\n ") == cell.npos && !starts_with_any(cell, {"#", "\uFEFF", "ID"})) return cell;
  std::string quoted(2 * cell.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
  return quoted;
}

}  // namespace

std::string header_for(const std::vector<std::string>& names, char delimiter) {
  // Our import needs some text to see a header, and takes an empty cell at either end for no name at all.
  const bool lacks_text = std::ranges::all_of(names, is_like_missing);
  std::string header;
  for (const std::string& name : names) {
    const bool is_at_end = &name == &names.front() || &name == &names.back();
    const bool needs_guard = is_at_risk(name) || is_guarded(name) || (is_at_end && (lacks_text || name.empty()));
    header += quoted_if_needed(needs_guard ? '\'' + name : name);
    header += &name == &names.back() ? '\n' : delimiter;
  }
  return header;
}

std::string cell_for(std::string_view text) {
  if (text.empty()) return R"("")";
  const bool needs_guard = is_at_risk(text) || is_guarded(text) || is_like_missing(text) || WrittenDate::parse(text);
  return quoted_if_needed((needs_guard ? "'" : "") + std::string(text));
}

std::string_view name_in_cell(std::string_view cell) { return cell.substr(is_guarded(cell) ? 1 : 0); }

std::string names_to_json(const std::vector<std::string>& names) {
  return nlohmann::json(names).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::optional<std::vector<std::string>> names_from_json(const std::string& json) {
  const auto list = nlohmann::json::parse(json, nullptr, false);
  const auto is_string = [](const nlohmann::json& item) { return item.is_string(); };
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_string)) return std::nullopt;
  return list.get<std::vector<std::string>>();
}

}  // namespace tstore::formats::csv
