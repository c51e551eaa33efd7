// Noticing a column of numbers such as 1,5 or 1 200 that a guessed delimiter would cut in two.
#pragma once

#include <tstore/formats.hpp>

#include "tools/formats/csv/layout.hpp"

namespace tstore::formats::csv {

class SplitNumbers {
 public:
  SplitNumbers(const Layout& layout, const ImportOptions& options);

  void add(const Rows& row);
  /// Whether each row so far could be one number, written as a program would.
  [[nodiscard]] bool is_possible() const { return may_be_fractions_ || may_be_thousands_; }
  /// Throws InvalidArgument if that is so, and nothing in the values speaks for separate columns.
  void check() const;
  /// The options that read each row as one number.
  [[nodiscard]] const char* remedy() const;

 private:
  void note_pair(std::string_view first, std::string_view second);
  [[nodiscard]] bool looks_like_columns() const;

  char delimiter_;
  std::optional<char> decimal_;
  bool may_be_fractions_;
  bool may_be_thousands_;
  std::int64_t rows_ = 0;
  std::int64_t first_line_ = 0;
  std::string first_excerpt_;
  std::size_t cells_ = 0;

  // Of the first two cells of all rows.
  std::pair<double, double> previous_;
  std::size_t second_width_ = 0;
  bool has_uneven_widths_ = false;
  bool has_trailing_zero_ = false;
  bool has_leading_zero_ = false;
  bool second_varies_ = false;
  bool second_is_flag_ = true;
  bool first_counts_ = true;
  bool are_equally_wide_ = true;
  bool are_close_ = true;
  bool are_proportional_ = true;
  bool are_tens_ = true;
};

}  // namespace tstore::formats::csv
