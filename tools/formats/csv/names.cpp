#include "tools/formats/csv/names.hpp"

#include <csv.h>

#include <nlohmann/json.hpp>

#include "tools/formats/csv/cells.hpp"

namespace tstore::formats::csv {
namespace {

/// As in "SEPT2" or "March 2024".
bool is_like_date(std::string_view name) {
  const std::size_t rest = name.find_first_of("0123456789 -/.");
  if (rest == name.npos || rest < 3 || name.find_first_not_of("0123456789 -/.,", rest) != name.npos) return false;
  const auto is_month = [&](std::string_view month) { return is_word(name.substr(0, rest), month.substr(0, rest)); };
  return std::ranges::any_of(std::array{"january", "february", "march", "april", "may", "june", "july", "august",
                                        "september", "october", "november", "december"},
                             is_month);
}

/// Whether the name, as a bare cell, could pass for a formula, number, date, truth value, comment or missing value.
/// A name that starts with an apostrophe is among them, so that adding one can be undone.
bool needs_apostrophe(std::string_view name) {
  if (name.empty()) return true;
  const char first = name.front();
  const bool is_letter = (first >= 'a' && first <= 'z') || (first >= 'A' && first <= 'Z') || first == '_';
  if (!is_letter && static_cast<unsigned char>(first) < 0x80) return true;
  // The last covers the full-width signs and digits, from U+FF00 to U+FF3F.
  for (const std::string_view sign : {"\u00A0", "\u00A3", "\u00A5", "\u20AC", "\u2212", "\uFEFF", "\xEF\xBC"}) {
    if (name.starts_with(sign)) return true;
  }
  return !readings_of(name, std::nullopt).is_text() || is_any_word(name, {"true", "false"}) ||
         is_word(name.substr(0, 4), "sep=") || is_like_date(name);
}

}  // namespace

std::string cell_for_name(std::string_view name) {
  std::string cell = needs_apostrophe(name) ? "'" : "";
  cell += name;
  // Excel takes a file that starts with a bare ID for another format.
  if (cell.find_first_of("\",;|\t\r\n ") == cell.npos && !cell.starts_with("ID")) return cell;
  std::string quoted(2 * cell.size() + 2, '\0');
  quoted.resize(csv_write(quoted.data(), quoted.size(), cell.data(), cell.size()));
  return quoted;
}

std::string_view name_in_cell(std::string_view cell) {
  return cell.starts_with('\'') && needs_apostrophe(cell.substr(1)) ? cell.substr(1) : cell;
}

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
