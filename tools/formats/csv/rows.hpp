// From a file's bytes to rows of cells: iconv decodes, and libcsv splits.
#pragma once

#include <csv.h>
#include <iconv.h>

#include <algorithm>
#include <limits>

#include "mmap/file.hpp"

namespace tstore::formats::csv {

inline constexpr std::size_t max_row_bytes = std::size_t{16} << 20;
inline constexpr std::size_t max_columns = 500'000;

/// A file's lines in UTF-8, without a byte-order mark. The file outlives it.
class Lines {
 public:
  Lines(const File& file, const std::string& encoding);
  Lines(const Lines&) = delete;
  Lines& operator=(const Lines&) = delete;
  ~Lines();

  /// The next line with its line end, valid until the next call. Empty after the last.
  [[nodiscard]] std::string_view next();
  /// The number of the line last returned, counted from 1.
  [[nodiscard]] std::int64_t number() const { return number_; }

 private:
  void decode_more();

  const File& file_;
  std::uint64_t size_;
  std::string encoding_;
  iconv_t converter_;
  std::uint64_t offset_ = 0;
  std::string text_;
  std::size_t start_ = 0;
  std::int64_t number_ = 0;
  bool has_ended_ = false;
  bool is_invalid_ = false;
};

/// The number of the last line that is not blank, or `limit` if that is less.
[[nodiscard]] std::int64_t last_filled_line(const File& file, const std::string& encoding,
                                            std::int64_t limit = std::numeric_limits<std::int64_t>::max());

struct Dialect {
  std::string encoding;
  /// A space stands for any run of spaces and tabs.
  char delimiter = ',';
  std::int64_t skip_lines = 0;
  /// Whether the first line after those is a row in the form of a comment, as numpy.savetxt writes its header.
  bool starts_in_comment = false;
  /// Where rows start with text: below this line, a comment with `row_width` cells is a row.
  std::int64_t text_rows_after = std::numeric_limits<std::int64_t>::max();
  std::size_t row_width = 0;
  /// No row starts below it.
  std::int64_t last_line = std::numeric_limits<std::int64_t>::max();
  std::vector<std::string> missing;
  /// Whether rows of nothing but delimiters are rows, and whether blank lines are rows of one empty cell.
  bool keeps_empty_rows = false;
  bool keeps_blank_lines = false;
  /// Whether neither the user nor the file has named the delimiter.
  bool is_guessed = false;

  /// The likelier decimal mark, for a first look at values.
  [[nodiscard]] char usual_decimal() const { return delimiter == ';' ? ',' : '.'; }
};

/// A cursor over the rows. It passes over comments, and over the empty rows that the dialect does not keep.
class Rows {
 public:
  /// What next() passed over on the way to the current row or the end. Lines are 0 if there was none.
  struct Gap {
    std::int64_t first_blank_line = 0;
    std::int64_t last_comment_line = 0;
    /// The first comment with a delimiter, which may be a row whose first cell starts with "# ".
    std::int64_t first_row_like_comment = 0;
    /// Blank lines that have delimiters.
    std::int64_t empty_rows = 0;
    std::int64_t first_empty_row = 0;
  };

  Rows(const File& file, Dialect dialect);
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows();

  /// Returns false at the end. Throws DamagedFile, or Unsupported past a limit.
  [[nodiscard]] bool next();

  [[nodiscard]] std::size_t size() const { return size_; }
  /// The size without the empty cells at the row's end, and at least 1.
  [[nodiscard]] std::size_t extent() const;
  /// Unquoted, and valid until next().
  [[nodiscard]] std::string_view operator[](std::size_t cell) const {
    return {text_.data() + bounds_[cell], bounds_[cell + 1] - bounds_[cell]};
  }
  /// The same, but with the usual word in place of the user's own for a missing value.
  [[nodiscard]] std::string_view value(std::size_t cell) const {
    const std::string_view text = (*this)[cell];
    return std::ranges::find(dialect_.missing, text) == dialect_.missing.end() ? text : "NA";
  }
  /// Whether it has not even quotes.
  [[nodiscard]] bool is_absent(std::size_t cell) const { return is_absent_[cell] != 0; }
  /// The row as it is written, without its line end. Of a row of several lines, the last.
  [[nodiscard]] std::string_view text() const { return written_.substr(0, written_.find_last_not_of("\r\n") + 1); }
  [[nodiscard]] const Dialect& dialect() const { return dialect_; }
  /// The line on which the row starts.
  [[nodiscard]] std::int64_t line() const { return line_; }
  [[nodiscard]] const Gap& gap() const { return gap_; }
  /// The start of the row, for a message.
  [[nodiscard]] std::string excerpt() const;

 private:
  void split(std::string_view line);
  void feed(std::string_view line);
  static void on_cell(void* cell, std::size_t size, void* self) noexcept;
  static void on_row(int terminator, void* self) noexcept;

  Dialect dialect_;
  Lines lines_;
  csv_parser parser_{};
  std::string_view written_;
  std::string text_;
  std::vector<std::uint32_t> bounds_{0};
  std::vector<std::uint8_t> is_absent_{0};
  /// A line with spaces in place of its tabs.
  std::string spaced_;
  std::size_t size_ = 0;
  bool is_complete_ = false;
  std::int64_t line_ = 0;
  Gap gap_;
};

/// The start of a user's text, safe to print on one line.
[[nodiscard]] std::string excerpt(std::string_view text);

}  // namespace tstore::formats::csv
