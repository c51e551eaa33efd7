#include "tools/formats/csv/column.hpp"

#include <fmt/format.h>

namespace tstore::formats::csv {
namespace {

bool fits_float64(const std::string& integer) {
  const std::string_view digits =
      std::string_view(integer).substr(std::min(integer.find_first_not_of("-0"), integer.size() - 1));
  double value = 0;
  if (!parse_plain(digits, value)) return false;
  return value < 0x1p53 || fmt::format("{:.0f}", value) == digits;
}

}  // namespace

Readings Column::add(std::string_view cell, std::int64_t line, std::optional<char> decimal) {
  const Readings readings = readings_of(cell, decimal);
  is_empty = is_empty && cell.empty();
  is_int64_with_point = is_int64_with_point && readings.with_point == CellKind::integer;
  is_int64_with_comma = is_int64_with_comma && readings.with_comma == CellKind::integer;
  if (readings.is_missing()) {
    ++missing;
    has_na = has_na || cell == "NA";
  } else {
    readings.is_text() ? add_text(cell, line) : add_number(cell, line, readings, decimal);
  }
  return readings;
}

bool Column::is_numeric() const {
  // Brackets beside minus signs, or around every number, mean something else, such as standard errors.
  const bool brackets_negate = brackets_ == 0 || (!has_minus_ && (brackets_ < numbers || !symbol.empty()));
  return texts == 0 && brackets_negate && !has_two_symbols_ && (percents_ == 0 || percents_ + nans_ == numbers);
}

void Column::add_number(std::string_view cell, std::int64_t line, Readings readings, std::optional<char> decimal) {
  const auto [with_point, with_comma] = readings;
  ++numbers;
  if (is_word(cell, "nan")) ++nans_;
  has_leading_zeros = has_leading_zeros || (cell.size() > 2 && cell.starts_with('0'));
  has_minus_ = has_minus_ || cell.starts_with('-');
  if (const auto dress = dress_of(cell)) {
    ++dressed;
    brackets_ += dress->has_brackets ? 1 : 0;
    if (dress->has_brackets) note(bracketed, line);
    if (dress->symbol == "%") ++percents_;
    if (dress->symbol == "%") is_int64_with_point = is_int64_with_comma = false;
    has_two_symbols_ = has_two_symbols_ || (!symbol.empty() && !dress->symbol.empty() && symbol != dress->symbol);
    if (symbol.empty()) symbol = dress->symbol;
  }
  if (with_point == CellKind::integer && with_comma == CellKind::integer) has_plain_integer = true;
  if (with_point != with_comma) {
    note(with_comma == CellKind::text   ? only_point
         : with_point == CellKind::text ? only_comma
         : with_point == CellKind::real ? unclear_point
                                        : unclear_comma,
         line);
  }
  if (cell.size() > std::numeric_limits<double>::digits10 &&
      (with_point == CellKind::integer || with_comma == CellKind::integer)) {
    const std::string integer = plain_number(cell, decimal.value_or(is_number(with_point) ? '.' : ','));
    if (first[beyond_float64] == 0 && !fits_float64(integer)) note(beyond_float64, line);
    if (std::int64_t value = 0; !parse_plain(integer, value)) is_int64_with_point = is_int64_with_comma = false;
  }
}

void Column::add_text(std::string_view cell, std::int64_t line) {
  note(text, line);
  const auto is_capital = [](char c) { return c >= 'A' && c <= 'Z'; };
  has_only_codes = has_only_codes && cell.size() == 2 && std::ranges::all_of(cell, is_capital);
  has_only_digits = has_only_digits && cell.find_first_not_of("0123456789.,;|\t +-eE") == std::string_view::npos;
  if ((cell.starts_with('<') || cell.starts_with('>')) &&
      readings_of(cell.substr(cell.size() > 1 && cell[1] == '=' ? 2 : 1), std::nullopt).is_number())
    ++bounds_;
  if (truths_ == texts && truth_of(cell)) {
    ++truths_;
    (cell.size() > 1 ? has_word_ : cell == "T" ? has_t_ : has_f_) = true;
  }
  if (const auto date = dates_ == texts ? WrittenDate::parse(cell) : std::nullopt) {
    ++dates_;
    zoned += date->has_zone ? 1 : 0;
    unit = std::max(unit, date->unit);
    prefers_day_first = prefers_day_first && (date->own_order || date->prefers_day_first);
    if (date->has_short_year) note(short_year, line);
    const auto day_first = date->day_number(DateOrder::dmy);
    const auto month_first = date->day_number(DateOrder::mdy);
    if (day_first && month_first && day_first != month_first) note(unclear_date, line);
    if (!day_first) note(not_dmy, line);
    if (!month_first) note(not_mdy, line);
    if (!date->day_number(DateOrder::ymd)) note(not_ymd, line);
  }
  ++texts;
}

}  // namespace tstore::formats::csv
