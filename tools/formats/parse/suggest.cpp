#include "tools/formats/parse/suggest.hpp"

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <numeric>
#include <optional>

namespace tstore {
namespace {

std::string lower_case(std::string_view text) {
  return boost::to_lower_copy(std::string(text), std::locale::classic());
}

/// The fewest letters to insert, delete, replace or swap with a neighbour.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  std::vector<std::size_t> above = row;
  std::vector<std::size_t> two_above = row;
  for (std::size_t i = 1; i <= from.size(); ++i) {
    two_above.swap(above);
    above.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      row[j] = std::min({above[j] + 1, row[j - 1] + 1, above[j - 1] + (from[i - 1] == to[j - 1] ? 0 : 1)});
      const bool swapped = i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1];
      if (swapped) row[j] = std::min(row[j], two_above[j - 2] + 1);
    }
  }
  return row.back();
}

/// Slips of the finger rank first, then a forgotten or added part, as in "images" for "train/images".
std::optional<std::size_t> remoteness(std::string_view typed, std::string_view known) {
  const auto [shorter, longer] = std::minmax(typed, known, [](auto a, auto b) { return a.size() < b.size(); });
  const std::size_t dashes = std::min(typed.find_first_not_of('-'), typed.size());
  const std::size_t slips = std::clamp<std::size_t>((typed.size() - dashes) / 3, 1, 3);
  if (longer.size() - shorter.size() <= slips) {
    const std::size_t distance = edit_distance(typed, known);
    if (distance <= slips && distance < longer.size()) return distance;
  }
  if (shorter.size() >= 3 && (longer.starts_with(shorter) || longer.ends_with(shorter))) return slips + 1;
  return std::nullopt;
}

}  // namespace

std::string suggest(std::string_view typed, const std::vector<std::string>& known, std::string_view otherwise) {
  const std::string folded = lower_case(typed);
  std::vector<std::string_view> nearest;
  std::size_t least = std::string::npos;
  for (const std::string& name : known) {
    const auto distance = remoteness(folded, lower_case(name));
    if (!distance || *distance > least) continue;
    if (*distance < least) nearest.clear();
    least = *distance;
    if (nearest.size() < 3) nearest.push_back(name);
  }
  if (nearest.empty()) return std::string(otherwise);
  std::string text = "did you mean ";
  for (std::size_t i = 0; i < nearest.size(); ++i) {
    if (i > 0) text += i + 1 < nearest.size() ? ", " : " or ";
    text.append("'").append(nearest[i]).append("'");
  }
  return text + "?";
}

}  // namespace tstore
