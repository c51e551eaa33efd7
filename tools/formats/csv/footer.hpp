// Noticing last rows that sum up a table and are no part of it, by their labels or by their arithmetic.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace tstore::formats::csv {

struct Place {
  std::int64_t line;
  std::size_t column;
};

class FooterLabels {
 public:
  /// Takes the first text of a row, which is counted from 0.
  void add(std::string_view label, std::int64_t row, Place place);
  /// The first label of a footer, in a table of so many rows. A label that the table has used before names data.
  [[nodiscard]] std::optional<Place> find(std::int64_t rows) const;

 private:
  std::set<std::string, std::less<>> seen_;
  // The latest run of labelled rows.
  Place start_{};
  std::int64_t first_row_ = 0;
  std::int64_t end_row_ = 0;
  bool is_telling_ = false;
};

class FooterSums {
 public:
  /// Later columns would add cost, and no certainty.
  static constexpr std::size_t max_columns = 16;

  void add(double value, Place place);
  /// "sums" or "means" if the row on `line`, the last, has those of the columns above it, beyond chance. Else null.
  [[nodiscard]] const char* find(std::int64_t line, std::span<const std::size_t> columns) const;

 private:
  struct Column {
    double last = 0;
    std::int64_t last_line = 0;
    // Of the values above the last.
    std::int64_t count = 0;
    std::int64_t nonzero = 0;
    double sum = 0;
    double low = std::numeric_limits<double>::infinity();
    double high = -std::numeric_limits<double>::infinity();
    double previous = 0;
    double before_previous = 0;

    [[nodiscard]] bool ends_in_sum() const;
    [[nodiscard]] bool ends_in_mean() const;
    /// Roughly, one in how many columns would end in their sum by chance.
    [[nodiscard]] double odds_against_sum() const;
  };

  std::vector<Column> columns_{max_columns};
};

}  // namespace tstore::formats::csv
