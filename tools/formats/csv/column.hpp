// What a column's cells say about its type.
#pragma once

#include <array>

#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/dates.hpp"

namespace tstore::formats::csv {

/// What a cell may say about its column, or the whole table.
enum Sign : std::uint8_t {
  text,
  only_point,      ///< 1.5 or 1,234,567
  only_comma,      ///< 1,5 or 1.234.567
  unclear_point,   ///< 1.234
  unclear_comma,   ///< 1,234
  beyond_float64,  ///< An integer that it would round.
  bracketed,       ///< (4.3)
  unclear_date,    ///< 01/02/2031
  short_year,      ///< 1-Mar-31
  not_dmy,
  not_mdy,
  not_ymd,
  sign_count,
};

struct Column {
  /// Returns how the cell reads as a number.
  Readings add(std::string_view cell, std::int64_t line, std::optional<char> decimal);

  /// Whether it has numbers that are meant as such, and nothing else.
  [[nodiscard]] bool is_numeric() const;
  /// Whether its text is too rare to make it a column of text.
  [[nodiscard]] bool has_stray_text() const {
    return texts > 0 && bounds_ == 0 && texts <= numbers && (texts <= 3 || texts * 10 <= numbers);
  }
  [[nodiscard]] bool is_boolean() const {
    return texts > 0 && truths_ == texts && numbers + missing == 0 && (has_word_ || (has_t_ && has_f_));
  }
  [[nodiscard]] bool is_dates() const {
    return texts > 0 && dates_ == texts && numbers == nans_ && (zoned == 0 || zoned == dates_);
  }
  [[nodiscard]] bool is_int64(char decimal) const { return decimal == '.' ? is_int64_with_point : is_int64_with_comma; }

  std::int64_t numbers = 0;
  std::int64_t texts = 0;
  std::int64_t missing = 0;
  /// The first line with each sign, or 0.
  std::array<std::int64_t, sign_count> first{};
  /// Whether every cell is an int64, if the decimal mark is a point or a comma.
  bool is_int64_with_point = true;
  bool is_int64_with_comma = true;
  bool is_empty = true;
  bool has_plain_integer = false;
  /// As codes such as 007 have. Two digits are more likely a month or an hour.
  bool has_leading_zeros = false;
  /// Whether all its texts are two capitals, so that NA is likely Namibia or North America.
  bool has_only_codes = true;
  bool has_na = false;
  /// Whether all its texts are digits and marks, as numbers are that were split or read wrongly.
  bool has_only_digits = true;
  bool prefers_day_first = true;
  TimeUnit unit = TimeUnit::days;
  /// The currency's or "%".
  std::string_view symbol;
  /// Of the numbers, those with a symbol or brackets.
  std::int64_t dressed = 0;
  std::int64_t zoned = 0;

 private:
  void note(Sign sign, std::int64_t line) {
    if (first[sign] == 0) first[sign] = line;
  }
  void add_number(std::string_view cell, std::int64_t line, Readings readings, std::optional<char> decimal);
  void add_text(std::string_view cell, std::int64_t line);

  std::int64_t nans_ = 0;
  std::int64_t brackets_ = 0;
  std::int64_t percents_ = 0;
  std::int64_t truths_ = 0;
  std::int64_t dates_ = 0;
  /// Texts such as <0.01.
  std::int64_t bounds_ = 0;
  bool has_minus_ = false;
  bool has_two_symbols_ = false;
  bool has_word_ = false;
  bool has_t_ = false;
  bool has_f_ = false;
};

}  // namespace tstore::formats::csv
