#include "tools/formats/csv/footer.hpp"

#include <fmt/format.h>

#include <cmath>
#include <tuple>
#include <utility>

#include "tools/formats/csv/cells.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::size_t max_labels = 100;
constexpr std::size_t max_label_bytes = 64;

bool is_summary_word(std::string_view word) {
  return is_any_word(
      word, {"total",        "totals",     "subtotal", "sum",    "all",    "overall",        "average",   "averages",
             "avg",          "mean",       "median",   "summe",  "gesamt", "gesamtergebnis", "insgesamt", "mittelwert",
             "durchschnitt", "totale",     "totales",  "totaal", "totalt", "somme",          "suma",      "moyenne",
             "promedio",     "gemiddelde", "Итого",    "Всего",  "合计",   "总计",           "合計",      "平均"});
}

/// These go with a summary, but alone may be anything: Max is a name.
bool is_statistic_word(std::string_view word) {
  return is_any_word(word, {"min", "max", "minimum", "maximum", "count", "n", "std", "stdev", "stddev", "sd", "se",
                            "sem", "standard", "variance", "var", "range"});
}

/// Its significant digits as a number: 35 for 0.35 or 3500.
double digits_of(double value) {
  std::string text = fmt::format("{:.5e}", std::abs(value));
  text.erase(text.find('e')).erase(1, 1);
  text.erase(text.find_last_not_of('0') + 1);
  return text.empty() ? 1 : value_of(text, '.');
}

}  // namespace

void FooterLabels::add(std::string_view label, std::int64_t row, Place place) {
  if (label.size() > max_label_bytes) return;
  const std::string_view words = label.substr(is_word(label.substr(0, 6), "grand ") ? 6 : 0);
  const std::string_view word = words.substr(0, words.find_first_of(" :.(/"));
  const bool is_summary = is_summary_word(word);
  if ((!is_summary && !is_statistic_word(word)) || seen_.contains(label)) return;
  if (seen_.size() < max_labels) seen_.emplace(label);
  if (row != end_row_) std::tie(start_, first_row_, is_telling_) = std::tuple(place, row, false);
  end_row_ = row + 1;
  is_telling_ = is_telling_ || is_summary;
}

std::optional<Place> FooterLabels::find(std::int64_t rows) const {
  return is_telling_ && end_row_ == rows && first_row_ > 0 ? std::optional(start_) : std::nullopt;
}

void FooterSums::add(double value, Place place) {
  if (!std::isfinite(value)) return;
  Column& column = columns_[place.column];
  if (column.last_line != 0) {
    ++column.count;
    column.nonzero += column.last != 0 ? 1 : 0;
    column.sum += column.last;
    column.low = std::min(column.low, column.last);
    column.high = std::max(column.high, column.last);
    column.before_previous = std::exchange(column.previous, column.last);
  }
  column.last = value;
  column.last_line = place.line;
}

bool FooterSums::Column::ends_in_sum() const {
  // Terms with fractions may have been rounded after they were added.
  return std::abs(last - sum) <= (sum == std::round(sum) && last == std::round(last) ? 0 : 5e-4 * std::abs(sum));
}

bool FooterSums::Column::ends_in_mean() const {
  const double mean = sum / static_cast<double>(count);
  const double tolerance = 2e-3 * std::min(high - low, std::abs(mean));
  // A series that has settled ends near its mean too.
  return count >= 3 && std::abs(last - mean) < tolerance && std::abs(previous - mean) > 2 * tolerance;
}

double FooterSums::Column::odds_against_sum() const {
  const bool stands_out = nonzero >= 2 && std::abs(last) > 1.01 * std::max(-low, high);
  const bool counts_on = std::abs((last - previous) - (previous - before_previous)) <= 1e-6 * std::abs(last);
  return stands_out && !counts_on ? digits_of(last) * std::pow(static_cast<double>(nonzero - 1), 2) : 1;
}

const char* FooterSums::find(std::int64_t line, std::span<const std::size_t> columns) const {
  std::size_t filled = 0;
  std::size_t sums = 0;
  std::size_t means = 0;
  double odds_against_sums = 1;
  double odds_against_means = 1;
  for (const std::size_t i : columns) {
    if (i >= max_columns || columns_[i].last_line != line) continue;
    const Column& column = columns_[i];
    ++filled;
    if (column.ends_in_sum()) {
      ++sums;
      odds_against_sums *= column.odds_against_sum();
    }
    if (column.ends_in_mean()) {
      ++means;
      odds_against_means *= digits_of(column.last);
    }
  }
  // A row of sums may have other figures under columns of rates.
  if (2 * sums >= filled && odds_against_sums >= (sums == filled ? 20 : 10'000)) return "sums";
  return means == filled && means >= 2 && odds_against_means >= 100 ? "means" : nullptr;
}

}  // namespace tstore::formats::csv
