// What kinds of cells a file's first rows have, from which its layout is told.
#pragma once

#include <span>

#include "tools/formats/csv/rows.hpp"

namespace tstore::formats::csv {

struct Cell {
  bool is_empty = true;
  bool is_text = false;
  bool is_number = false;
  bool is_integer = false;
  bool is_percent = false;
  /// Text that is a date, true or false.
  bool is_typed = false;
  /// Of its text.
  std::size_t hash = 0;
  /// Its value if it is an integer that may label a column, and otherwise -1.
  std::int32_t label = -1;
  /// NaN unless it is a number.
  double value = std::numeric_limits<double>::quiet_NaN();

  [[nodiscard]] bool is_year() const { return label >= 1800 && label <= 2100; }
};

/// What there is to know of a row without its text.
struct Outline {
  std::int64_t line = 0;
  std::int64_t comment_above = 0;
  std::string excerpt;
  std::vector<Cell> cells;
  std::size_t extent = 0;
  std::size_t texts = 0;
  std::size_t numbers = 0;
  /// The size of its numbers without their marks, which one delimiter would count and another would not.
  std::size_t digits = 0;
  std::size_t bytes = 0;
  bool has_comma = false;
  bool starts_with_quote = false;
  bool ends_with_quote = false;

  [[nodiscard]] Cell at(std::size_t column) const { return column < cells.size() ? cells[column] : Cell(); }
  [[nodiscard]] bool starts_with_text() const {
    const auto first = std::ranges::find(cells, false, &Cell::is_empty);
    return first != cells.end() && first->is_text;
  }
};
using Sample = std::span<const Outline>;

[[nodiscard]] Outline outline_of(const Rows& row, std::optional<char> decimal);

/// Adds the first rows to `sample`, which keeps those before a fault.
void take_sample(const File& file, const Dialect& dialect, std::optional<char> decimal, std::vector<Outline>& sample);

}  // namespace tstore::formats::csv
