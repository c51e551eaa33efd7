#include "tools/formats/csv/numeric_labels.hpp"

#include <cmath>

namespace tstore::formats::csv {
namespace {

/// The first of a row's numbers, if there are three or more and each is 1 above the one before.
std::optional<std::int64_t> start_of_count(const Outline& row) {
  if (row.numbers < 3) return std::nullopt;
  const std::int64_t start = std::ranges::find(row.cells, true, &Cell::is_number)->label;
  std::int64_t next = start;
  for (const Cell& cell : row.cells) {
    if (cell.is_number && cell.label != next++) return std::nullopt;
  }
  return start;
}

/// Whether a row numbers the columns, as in "0,1,2" or "name,1,2,3", and the next does not count like it.
bool counts_columns(const Outline& row, const Outline& next) {
  const auto start = start_of_count(row);
  return (start == 0 || (start == 1 && !row.cells.front().is_number)) && !start_of_count(next);
}

/// Years, pandas' 0, 1, 2, or rising integers above fractions.
bool has_integer_labels(const Outline& row, Sample below) {
  std::int64_t count = 0;
  std::int32_t previous = -1;
  bool are_years = true;
  bool are_counted = true;
  bool are_rising = true;
  bool has_years_below = true;
  bool has_integers_below = false;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const Cell cell = row.cells[column];
    if (!cell.is_number) continue;
    if (cell.label < 0 || cell.label == previous) return false;
    are_years = are_years && cell.is_year() && (count == 0 || std::abs(cell.label - previous) <= 10);
    are_counted = are_counted && cell.label == count;
    are_rising = are_rising && cell.label > previous;
    has_years_below = has_years_below && below.front().at(column).is_year();
    for (const Outline& other : below) has_integers_below = has_integers_below || other.at(column).is_integer;
    previous = cell.label;
    ++count;
  }
  if (are_years && !has_years_below) return true;
  if (are_counted && row.cells.front().is_empty) return true;
  return count > 1 && !has_integers_below && (are_counted || (are_rising && below.size() >= 5));
}

/// How a row's numbers run, in the columns where the first row has numbers.
struct Run {
  Run(const Outline& row, const Outline& first) {
    std::optional<double> previous;
    for (std::size_t column = 0; column < first.cells.size(); ++column) {
      if (!first.cells[column].is_number) continue;
      const double value = row.at(column).value;
      if (previous) add_step(value - *previous);
      previous = value;
    }
  }

  void add_step(double next) {
    if (!step) step = next;
    is_ordered = is_ordered && next * *step > 0;
    is_even = is_even && is_ordered && std::abs(next - *step) <= std::abs(*step) / 50;
  }

  std::optional<double> step;
  /// Whether they only rise or only fall.
  bool is_ordered = true;
  bool is_even = true;
};

/// Whether a number is over twice or under half of all below it, and further from them than they are spread.
bool stands_apart(double value, Sample below, std::size_t column) {
  double low = std::numeric_limits<double>::infinity();
  double high = -low;
  for (const Outline& row : below) {
    if (!std::isfinite(row.at(column).value)) continue;
    low = std::min(low, row.at(column).value);
    high = std::max(high, row.at(column).value);
  }
  if (low > high) return false;
  return (value > 2 * high && value - high > high - low) || (2 * value < low && 4 * (low - value) > high - low);
}

/// Whether a row is a scale, as of wavelengths, that the rows below are not.
bool is_scale(const Outline& row, Sample below) {
  const Run run(row, row);
  if (!run.step || !run.is_ordered) return false;
  const auto is_alike = [&](const Outline& other) {
    const Run theirs(other, row);
    return theirs.is_ordered && *theirs.step * *run.step > 0;
  };
  // A few small numbers are often in order, and even evenly spaced, by chance.
  const bool is_regular = row.numbers >= 8 || (run.is_even && row.numbers >= (std::abs(*run.step) >= 5 ? 3 : 5));
  if (is_regular && 2 * std::ranges::count_if(below, is_alike) <= std::ssize(below)) return true;

  const bool is_round = run.is_even && row.numbers >= 3;
  if (below.size() < (is_round ? 1 : 2)) return false;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const Cell& cell = row.cells[column];
    if (!cell.is_number) continue;
    const bool is_telling = cell.value >= 100 || (is_round && below.size() >= 5 && !Run(below.front(), row).is_even);
    if (!is_telling || !stands_apart(cell.value, below, column)) return false;
  }
  return true;
}

}  // namespace

bool has_numeric_labels(const Outline& row, Sample below) {
  if (below.empty() || row.numbers == 0 || row.cells.size() == 1) return false;
  return counts_columns(row, below.front()) || has_integer_labels(row, below) || is_scale(row, below);
}

}  // namespace tstore::formats::csv
