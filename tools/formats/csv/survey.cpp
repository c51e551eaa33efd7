#include "tools/formats/csv/survey.hpp"

#include <map>

#include "mmap/base/fail.hpp"
#include "tools/formats/base/format.hpp"
#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/footer.hpp"
#include "tools/formats/csv/names.hpp"
#include "tools/formats/csv/split_numbers.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::size_t max_text_warnings = 100;
/// The most lines that a message offers to skip as a title or footer.
constexpr std::int64_t max_margin_lines = 30;
constexpr std::int64_t cells_between_reports = 1 << 20;

/// What a cell may say about the whole table.
enum Sign : std::uint8_t {
  text,
  only_point,      ///< 1.5 or 1,234,567
  only_comma,      ///< 1,5 or 1.234.567
  unclear_point,   ///< 1.234
  unclear_comma,   ///< 1,234
  beyond_float64,  ///< An integer that it would round.
  sign_count,
};

struct Column {
  std::int64_t numbers = 0;
  std::int64_t texts = 0;
  /// The first line with each sign, or 0.
  std::array<std::int64_t, sign_count> first{};
  /// Whether every cell is an int64, if the decimal mark is a point or a comma.
  bool is_int64_with_point = true;
  bool is_int64_with_comma = true;
  bool is_empty = true;
  bool has_plain_integer = false;

  void note(Sign sign, std::int64_t line) {
    if (first[sign] == 0) first[sign] = line;
  }
  /// Whether its text is too rare to make it a column of text.
  [[nodiscard]] bool has_stray_text() const {
    return texts > 0 && texts <= numbers && (texts <= 3 || texts * 10 <= numbers);
  }
};

/// A row that sets a bound on the table's width.
struct Bound {
  std::size_t cells;
  std::int64_t line = 0;
  std::string excerpt;
};

bool fits_float64(const std::string& integer) {
  const std::string_view digits =
      std::string_view(integer).substr(std::min(integer.find_first_not_of("-0"), integer.size() - 1));
  double value = 0;
  if (!parse_plain(digits, value)) return false;
  return value < 0x1p53 || fmt::format("{:.0f}", value) == digits;
}

class Surveyor {
 public:
  Surveyor(const File& file, const Layout& layout, const ImportOptions& options)
      : file_(file), options_(options), table_{layout}, split_numbers_(layout, options) {}

  Table run() && {
    scan();
    check_rows();
    note_skipped_lines();
    choose_columns();
    check_sums();
    table_.decimal = choose_decimal();
    table_.dtype = options_.dtype ? *options_.dtype : choose_dtype();
    return std::move(table_);
  }

 private:
  void scan() {
    Rows row(file_, table_.layout.dialect);
    if (table_.layout.has_header && row.next()) {
      if (table_.layout.has_row_names) header_.emplace_back();
      measure(row, header_.size());
      for (std::size_t i = 0; i < row.size(); ++i) header_.emplace_back(row[i]);
    }
    std::int64_t cells = 0;
    while (row.next()) {
      note_gap(row.gap());
      if (blank_line_ == 0 && narrowest_.line != 0) blank_line_ = row.gap().first_blank_line;
      split_numbers_.add(row);
      measure(row);
      for (std::size_t i = 0; i < std::min(row.size(), columns_.size()); ++i) note_cell(row.value(i), {row.line(), i});
      if (table_.rows == 0) first_row_number_ = row[0] == "1" ? 1 : 0;
      std::int64_t number = 0;
      numbers_rows_ = numbers_rows_ && parse_plain(row[0], number) && number == first_row_number_ + table_.rows;
      if (table_.rows == 0) first_line_ = row.line();
      last_line_ = row.line();
      ++table_.rows;
      cells += static_cast<std::int64_t>(row.size());
      if (cells < cells_between_reports) continue;
      cells = 0;
      if (options_.progress) options_.progress(0, 0);  // A chance to cancel, though the total is not known yet.
    }
    note_gap(row.gap());
  }

  void note_gap(const Rows::Gap& gap) {
    if (empty_rows_ == 0) first_empty_row_ = gap.first_empty_row;
    empty_rows_ += gap.empty_rows;
    if (row_like_comment_ == 0 && narrowest_.line != 0) row_like_comment_ = gap.first_row_like_comment;
  }

  /// Rows may differ in their number of cells only by empty ones at the end. The row lacks its `unwritten` first cells.
  void measure(const Rows& row, std::size_t unwritten = 0) {
    const std::size_t size = unwritten + row.size();
    if (size < narrowest_.cells) narrowest_ = {size, row.line(), row.excerpt()};
    if (size > widest_.cells && unwritten + row.extent() > widest_.cells) {
      widest_ = {unwritten + row.extent(), row.line(), row.excerpt()};
      columns_.resize(widest_.cells,
                      {.is_int64_with_point = table_.rows == 0, .is_int64_with_comma = table_.rows == 0});
    }
    if (narrowest_.cells >= widest_.cells) return;
    const auto& [earlier, later] = std::minmax(narrowest_, widest_, [](auto& a, auto& b) { return a.line < b.line; });
    fail<DamagedFile>("line {} ('{}') has {} cell{}, but line {} has {}; mend it, or check --delimiter{}", later.line,
                      later.excerpt, later.cells, later.cells == 1 ? "" : "s", earlier.line, earlier.cells,
                      offer_one_column() + offer_to_start_after(later.line - 1) + offer_to_end_before(later.line));
  }

  [[nodiscard]] std::string offer_one_column() const {
    return split_numbers_.is_possible() ? fmt::format("; {} reads each row as one number", split_numbers_.remedy())
                                        : "";
  }

  [[nodiscard]] std::string offer_to_start_after(std::int64_t line) const {
    if (line - table_.layout.dialect.skip_lines > max_margin_lines) return "";
    return fmt::format("; --skip-lines {} starts the table on line {}", line, line + 1);
  }

  [[nodiscard]] std::string offer_to_end_before(std::int64_t line) const {
    const std::int64_t footer = footer_lines(line);
    return footer > max_margin_lines ? ""
                                     : fmt::format("; --skip-footer {} ends the table above line {}", footer, line);
  }

  /// The size of a footer that starts on that line. Counting stops past max_margin_lines.
  [[nodiscard]] std::int64_t footer_lines(std::int64_t line) const {
    return last_filled_line(file_, options_.csv.encoding, line + max_margin_lines) - line + 1;
  }

  void note_cell(std::string_view cell, Place place) {
    Column& column = columns_[place.column];
    const Readings readings = readings_of(cell, options_.csv.decimal);
    const auto [with_point, with_comma] = readings;
    column.is_empty = column.is_empty && cell.empty();
    column.is_int64_with_point = column.is_int64_with_point && with_point == CellKind::integer;
    column.is_int64_with_comma = column.is_int64_with_comma && with_comma == CellKind::integer;
    if (readings.is_missing()) return;
    if (readings.is_text()) return note_text(cell, place);
    ++column.numbers;
    if (place.column < FooterSums::max_columns && !options_.csv.skip_footer) {
      const char usual = table_.layout.dialect.usual_decimal();
      footer_sums_.add(value_of(cell, options_.csv.decimal.value_or(readings.decimal(usual))), place);
    }
    if (with_point == CellKind::integer && with_comma == CellKind::integer) column.has_plain_integer = true;
    if (with_point != with_comma) {
      column.note(with_comma == CellKind::text   ? only_point
                  : with_point == CellKind::text ? only_comma
                  : with_point == CellKind::real ? unclear_point
                                                 : unclear_comma,
                  place.line);
    }
    if (cell.size() > std::numeric_limits<double>::digits10 &&
        (with_point == CellKind::integer || with_comma == CellKind::integer)) {
      const std::string integer = plain_number(cell, options_.csv.decimal.value_or(is_number(with_point) ? '.' : ','));
      if (column.first[beyond_float64] == 0 && !fits_float64(integer)) column.note(beyond_float64, place.line);
      if (std::int64_t value = 0; !parse_plain(integer, value)) {
        column.is_int64_with_point = column.is_int64_with_comma = false;
      }
    }
  }

  void note_text(std::string_view cell, Place place) {
    Column& column = columns_[place.column];
    column.note(text, place.line);
    if (column.texts++ == 0 && examples_.size() < max_text_warnings) examples_[place.column] = excerpt(cell);
    if (std::exchange(last_text_line_, place.line) != place.line) footer_labels_.add(cell, table_.rows, place);
  }

  void check_rows() const {
    if (table_.rows == 0 && !options_.csv.header) {
      fail<Unsupported>("it has no numbers below line {} ('{}'); --header imports that as a table of no rows",
                        widest_.line, widest_.excerpt);
    }
    if (columns_.size() == 1 && blank_line_ != 0 && !options_.csv.empty_rows.has_value()) {
      fail<InvalidArgument>(
          "line {} is blank, which in a table of one column may be a missing value; use --empty-rows nan or "
          "--empty-rows skip",
          blank_line_);
    }
    split_numbers_.check();
    if (const auto label = footer_labels_.find(table_.rows)) refuse_possible_footer(describe(*label), label->line);
  }

  void check_sums() const {
    if (const char* figures = footer_sums_.find(last_line_, table_.columns)) {
      refuse_possible_footer(fmt::format("line {} has the {} of the rows above it", last_line_, figures), last_line_);
    }
  }

  void refuse_possible_footer(std::string_view sign, std::int64_t line) const {
    if (options_.csv.skip_footer) return;
    fail<InvalidArgument>("{}, so the last {} may be a footer; use --skip-footer {}, or --skip-footer 0 if it is data",
                          sign, line == last_line_ ? "row" : "rows",
                          last_filled_line(file_, options_.csv.encoding) - line + 1);
  }

  void note_skipped_lines() {
    const Layout& layout = table_.layout;
    if (layout.title_line != 0) {
      table_.left_out.emplace_back(
          layout.title, fmt::format("it is above the header, which is on line {}", layout.dialect.skip_lines + 1));
    }
    if (empty_rows_ > 0 && !options_.csv.empty_rows.has_value()) {
      const std::string others = empty_rows_ == 1 ? "" : fmt::format(", as in {} more", empty_rows_ - 1);
      table_.left_out.emplace_back(fmt::format("line {}", first_empty_row_),
                                   fmt::format("all its cells are empty{}; --empty-rows nan keeps such rows", others));
    }
    if (!layout.has_header && narrowest_.cells > columns_.size()) {
      table_.left_out.emplace_back(name_of(columns_.size()), "it is empty, as if each row ended with a delimiter");
    }
    if (row_like_comment_ != 0) {
      table_.left_out.emplace_back(
          fmt::format("line {}", row_like_comment_),
          "lines that start with '# ' are comments; quote the first cell of any that is a row");
    }
  }

  /// Numbers that name the rows, unless there are no others.
  [[nodiscard]] bool is_first_an_index() const {
    const auto is_data = [](const Column& column) { return column.texts == 0; };
    return (numbers_rows_ || (table_.layout.has_row_names && columns_[0].texts == 0)) &&
           std::any_of(columns_.begin() + 1, columns_.end(), is_data);
  }

  void choose_columns() {
    std::size_t unlisted = 0;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const bool is_unnamed = !header_.empty() && header_[i].empty();
      if (is_unnamed && column.is_empty) continue;
      if (is_unnamed && i == 0 && is_first_an_index()) {
        table_.left_out.emplace_back(name_of(i), "it has no name, and only numbers the rows");
      } else if (column.has_stray_text()) {
        refuse_stray_text({column.first[text], i});
      } else if (column.texts == 0) {
        table_.columns.push_back(i);
        if (!header_.empty()) table_.names.emplace_back(name_in_cell(header_[i]));
      } else if (const auto example = examples_.find(i); example != examples_.end()) {
        table_.left_out.emplace_back(
            name_of(i), fmt::format("it holds text, such as '{}' on line {}", example->second, column.first[text]));
      } else {
        ++unlisted;
      }
    }
    if (unlisted > 0) table_.left_out.emplace_back(fmt::format("{} more columns", unlisted), "they hold text");
    if (table_.columns.empty()) refuse_all_text();
  }

  [[noreturn]] void refuse_stray_text(Place place) const {
    const std::string skip = place.line == last_line_ && place.line != first_line_ ? offer_to_end_before(place.line)
                                                                                   : offer_to_start_after(place.line);
    const bool may_be_units = table_.layout.has_header && place.line == first_line_;
    fail<InvalidArgument>(
        "{}, which otherwise holds numbers; correct it, or name it with --missing if it means NaN{}{}", describe(place),
        skip, may_be_units ? ", below the names and a row of units" : "");
  }

  [[noreturn]] void refuse_all_text() const {
    const std::int64_t line = columns_.back().first[text];
    fail<Unsupported>("it has no column of numbers{}; check --delimiter, --decimal, --skip-lines and --encoding",
                      line == 0 ? "" : ": " + describe({line, columns_.size() - 1}));
  }

  [[nodiscard]] char choose_decimal() const {
    if (options_.csv.decimal) return *options_.csv.decimal;
    const auto point = find(only_point);
    const auto comma = find(only_comma);
    if (point && comma) {
      fail<InvalidArgument>("the decimal mark varies: {}, but {}; use --decimal . or --decimal ,", describe(*point),
                            describe(*comma));
    }
    if (point || comma) return point ? '.' : ',';
    auto unclear = find(unclear_comma);
    if (!unclear && may_group_by_points()) unclear = find(unclear_point);
    if (unclear) {
      fail<InvalidArgument>(
          "{}, which may have a decimal mark or a thousands separator; use --decimal . or --decimal ,",
          describe(*unclear));
    }
    return '.';
  }

  /// Where 1.234 is a thousand, semicolons are the usual delimiter and commas are none. With others, it takes a column
  /// such as 987 and 1.234 to raise the doubt.
  [[nodiscard]] bool may_group_by_points() const {
    const char delimiter = table_.layout.dialect.delimiter;
    if (delimiter == ';') return true;
    const auto is_mixed = [&](std::size_t i) {
      return columns_[i].has_plain_integer && columns_[i].first[unclear_point] != 0;
    };
    return (delimiter != ',' || columns_.size() == 1) && std::ranges::any_of(table_.columns, is_mixed);
  }

  [[nodiscard]] DType choose_dtype() const {
    const auto is_int64 = [&](std::size_t i) {
      return table_.decimal == '.' ? columns_[i].is_int64_with_point : columns_[i].is_int64_with_comma;
    };
    if (std::ranges::all_of(table_.columns, is_int64)) return DType::int64;
    if (const auto place = find(beyond_float64)) {
      fail<InvalidArgument>(
          "{}, which float64 would round, and the table does not fit int64; use --dtype float64 to round it, or "
          "--dtype uint64",
          describe(*place));
    }
    return DType::float64;
  }

  /// The first cell with that sign among the imported columns.
  [[nodiscard]] std::optional<Place> find(Sign sign) const {
    std::optional<Place> found;
    for (const std::size_t i : table_.columns) {
      const std::int64_t line = columns_[i].first[sign];
      if (line != 0 && (!found || line < found->line)) found = {line, i};
    }
    return found;
  }

  [[nodiscard]] std::string name_of(std::size_t column) const {
    const bool has_name = !header_.empty() && !header_[column].empty();
    return has_name ? excerpt(name_in_cell(header_[column])) : fmt::format("column {}", column + 1);
  }

  /// Reads the cell again, since keeping one for each column and sign would take too much memory in a wide table.
  [[nodiscard]] std::string describe(Place place) const {
    Dialect dialect = table_.layout.dialect;
    dialect.skip_lines = place.line - 1;
    dialect.starts_in_comment = false;
    Rows row(file_, std::move(dialect));
    if (!row.next() || row.size() <= place.column) fail_as_changed();
    return fmt::format("line {} has '{}' in column {}{}", place.line, excerpt(row[place.column]), place.column + 1,
                       header_.empty() ? "" : fmt::format(" ('{}')", excerpt(name_in_cell(header_[place.column]))));
  }

  const File& file_;
  const ImportOptions& options_;
  Table table_;
  SplitNumbers split_numbers_;
  std::vector<std::string> header_;
  std::vector<Column> columns_;
  /// The first text in some of the columns.
  std::map<std::size_t, std::string> examples_;
  Bound narrowest_{max_columns + 1};
  Bound widest_{0};
  std::int64_t first_line_ = 0;
  std::int64_t last_line_ = 0;
  /// The first between two rows.
  std::int64_t blank_line_ = 0;
  std::int64_t empty_rows_ = 0;
  std::int64_t first_empty_row_ = 0;
  std::int64_t row_like_comment_ = 0;
  std::int64_t last_text_line_ = 0;
  FooterLabels footer_labels_;
  FooterSums footer_sums_;
  /// Whether the first column counts from 0 or 1, as the index that pandas and R write.
  bool numbers_rows_ = true;
  std::int64_t first_row_number_ = 0;
};

}  // namespace

Table survey(const File& file, const Layout& layout, const ImportOptions& options) {
  return Surveyor(file, layout, options).run();
}

}  // namespace tstore::formats::csv
