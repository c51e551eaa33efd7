#include "tools/formats/csv/split_numbers.hpp"

#include <cmath>

#include "mmap/base/fail.hpp"
#include "tools/formats/csv/cells.hpp"

namespace tstore::formats::csv {
namespace {

/// Whole parts of measurements do not rise by exactly 1 for so long.
constexpr std::int64_t rows_of_an_index = 10;

bool is_padded(std::string_view cell) { return cell.size() > 1 && cell[0] == '0' && cell[1] != '.'; }

}  // namespace

SplitNumbers::SplitNumbers(const Layout& layout, const ImportOptions& options)
    : delimiter_(layout.dialect.delimiter), decimal_(options.csv.decimal) {
  const bool is_open = layout.dialect.is_guessed && !(options.shape && options.shape->size() == 2);
  // A header of one name may have spaces, but its commas would be quoted.
  const bool cuts_commas = is_open && delimiter_ == ',' && !layout.has_header;
  const DTypeKind kind = kind_of(options.dtype.value_or(DType::float64));
  may_be_fractions_ = cuts_commas && !decimal_ && (kind == DTypeKind::floating || kind == DTypeKind::complex);
  may_be_thousands_ = cuts_commas || (is_open && delimiter_ == ' ' && !layout.dialect.starts_in_comment);
}

void SplitNumbers::add(const Rows& row) {
  if (!is_possible()) return;
  const std::string_view text = row.text();
  const bool is_grouped =
      delimiter_ == ' ' ? readings_of(text, decimal_).is_number() : is_number(kind_of_cell(text, '.'));
  may_be_thousands_ = may_be_thousands_ && is_grouped;
  may_be_fractions_ = may_be_fractions_ && is_number(kind_of_cell(text, ','));
  if (!is_possible() || row.size() < 2) return;

  if (rows_ == 0) {
    first_line_ = row.line();
    first_excerpt_ = row.excerpt();
    cells_ = row.size();
  }
  for (std::size_t i = 1; i < row.size(); ++i) has_leading_zero_ = has_leading_zero_ || is_padded(row[i]);
  note_pair(row[0], row[1]);
  ++rows_;
  // Fractions are written either with a fixed number of digits, or without zeros at their end.
  if (row[0].empty() || (has_uneven_widths_ && has_trailing_zero_)) may_be_fractions_ = false;
}

void SplitNumbers::note_pair(std::string_view first, std::string_view second) {
  const double a = value_of(first, '.');
  const double b = value_of(second, '.');
  if (rows_ > 0) {
    has_uneven_widths_ = has_uneven_widths_ || second.size() != second_width_;
    second_varies_ = second_varies_ || b != previous_.second;
    first_counts_ = first_counts_ && a == previous_.first + 1;
    are_proportional_ = are_proportional_ && a * previous_.second == b * previous_.first && (a != 0 || b == 0);
  }
  previous_ = {a, b};
  second_width_ = second.size();
  has_trailing_zero_ = has_trailing_zero_ || (second.size() > 1 && second.ends_with('0'));
  second_is_flag_ = second_is_flag_ && (second == "0" || second == "1");
  are_equally_wide_ = are_equally_wide_ && first.size() == second.size();
  are_close_ = are_close_ && std::abs(a - b) <= std::max(1.0, a / 10);
  are_tens_ = are_tens_ && first.ends_with('0') && second.ends_with('0');
}

/// The digits of one number have nothing to do with each other, where columns often do.
bool SplitNumbers::looks_like_columns() const {
  if (has_leading_zero_) return false;
  if (rows_ < 2 || are_close_ || (first_counts_ && second_varies_ && rows_ >= rows_of_an_index)) return true;
  if (cells_ > 2) return delimiter_ == ',' || are_equally_wide_;
  if (may_be_thousands_) return are_tens_ && are_equally_wide_;
  return second_is_flag_ || are_tens_ || (are_proportional_ && second_varies_);
}

void SplitNumbers::check() const {
  if (!is_possible() || looks_like_columns()) return;
  fail<InvalidArgument>(
      "line {} ('{}') may be {} numbers or one, and so may every row; use --delimiter '{}' for {} columns, or {} for "
      "one",
      first_line_, first_excerpt_, cells_, delimiter_, cells_, remedy());
}

const char* SplitNumbers::remedy() const {
  if (delimiter_ == ' ') return "--delimiter ';'";
  if (may_be_thousands_) return "--delimiter ';' with --decimal , or --decimal .";
  return "--decimal ,";
}

}  // namespace tstore::formats::csv
