#include "tools/formats/csv/survey.hpp"

#include <set>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"
#include "tools/formats/base/columns.hpp"
#include "tools/formats/base/format.hpp"
#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/column.hpp"
#include "tools/formats/csv/footer.hpp"
#include "tools/formats/csv/names.hpp"
#include "tools/formats/csv/split_numbers.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::size_t max_column_name_bytes = 200;
/// The most lines that a message offers to skip as a title or footer.
constexpr std::int64_t max_margin_lines = 30;
constexpr std::int64_t cells_between_reports = 1 << 20;

/// A row that sets a bound on the table's width.
struct Bound {
  std::size_t cells;
  std::int64_t line = 0;
  std::string excerpt;
};

class Surveyor {
 public:
  Surveyor(const File& file, const Layout& layout, const ImportOptions& options, const KnownColumns& known)
      : file_(file), options_(options), known_(known), table_{layout}, split_numbers_(layout, options) {}

  Table run() && {
    scan();
    check_rows();
    note_skipped_lines();
    choose_columns();
    check_sums();
    table_.decimal = choose_decimal();
    choose_dtypes();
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
      Column added;
      if (table_.rows > 0) added.add("", 0, std::nullopt);
      columns_.resize(widest_.cells, added);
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
    const Readings readings = columns_[place.column].add(cell, place.line, options_.csv.decimal);
    if (readings.is_text()) {
      if (cell.find('\0') != std::string_view::npos)
        fail<DamagedFile>("line {} has a zero byte; if the file is UTF-16, use --encoding utf-16le or utf-16be",
                          place.line);
      if (std::exchange(last_text_line_, place.line) != place.line) footer_labels_.add(cell, table_.rows, place);
    } else if (readings.is_number() && place.column < FooterSums::max_columns && !options_.csv.skip_footer) {
      const char usual = table_.layout.dialect.usual_decimal();
      footer_sums_.add(value_of(cell, options_.csv.decimal.value_or(readings.decimal(usual))), place);
    }
  }

  void check_rows() const {
    if (table_.rows == 0 && !options_.csv.header) {
      fail<Unsupported>("it has no rows below line {} ('{}'); --header imports that as a table of no rows",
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
    if (const char* figures = footer_sums_.find(last_line_, numeric_)) {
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
      table_.contents.left_out.emplace_back(
          layout.title, fmt::format("it is above the header, which is on line {}", layout.dialect.skip_lines + 1));
    }
    if (empty_rows_ > 0 && !options_.csv.empty_rows.has_value()) {
      const std::string others = empty_rows_ == 1 ? "" : fmt::format(", as in {} more", empty_rows_ - 1);
      table_.contents.left_out.emplace_back(
          fmt::format("line {}", first_empty_row_),
          fmt::format("all its cells are empty{}; --empty-rows nan keeps such rows", others));
    }
    if (!layout.has_header && narrowest_.cells > columns_.size()) {
      table_.contents.left_out.emplace_back(name_of(columns_.size()),
                                            "it is empty, as if each row ended with a delimiter");
    }
    if (row_like_comment_ != 0) {
      table_.contents.left_out.emplace_back(
          fmt::format("line {}", row_like_comment_),
          "lines that start with '# ' are comments; quote the first cell of any that is a row");
    }
  }

  void choose_columns() {
    std::vector<std::string> names = tensor_names();
    for (const auto* list : {&options_.only, &options_.csv.text}) check_named(*list, names);
    const auto is_among = [&](std::size_t i, const std::vector<std::string>& list) {
      return std::ranges::count(list, names[i]) != 0 ||
             (!header_.empty() && std::ranges::count(list, name_in_cell(header_[i])) != 0);
    };
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Column& column = columns_[i];
      const bool is_unnamed = !header_.empty() && header_[i].empty();
      if ((is_unnamed && column.is_empty) || (!options_.only.empty() && !is_among(i, options_.only))) continue;
      OwnColumn own{.cell = i, .name = names[i], .dtype = DType::text};
      if (!header_.empty())
        own.attrs[columns_key] = names_to_json({is_unnamed ? names[i] : std::string(name_in_cell(header_[i]))});
      if (is_among(i, options_.csv.text)) {
        own.has_missing_words = false;
        table_.own_columns.push_back(std::move(own));
      } else if (is_unnamed && i == 0 && numbers_rows_ && columns_.size() > 1 && options_.only.empty()) {
        table_.contents.left_out.emplace_back(name_of(i), "it has no name, and only numbers the rows");
      } else if (const auto type = known_type(own); type == DType::text && !is_in_matrix(own)) {
        add_text(std::move(own));
      } else if (type && is_time(*type) && column.missing == table_.rows) {
        own.dtype = *type;
        table_.own_columns.push_back(std::move(own));
      } else if (column.has_stray_text()) {
        refuse_stray_text({column.first[text], i}, names[i]);
      } else {
        column.is_numeric() ? add_numbers(std::move(own)) : add_other(std::move(own));
      }
    }
    const auto is_misread = [&](const OwnColumn& own) {
      return own.dtype == DType::text && own.has_missing_words && columns_[own.cell].texts > 0 &&
             columns_[own.cell].has_only_digits;
    };
    if (numeric_.empty() && options_.only.empty() && !table_.own_columns.empty() &&
        std::ranges::all_of(table_.own_columns, is_misread))
      refuse_misread(table_.own_columns.back());
    if (table_.layout.is_header_assumed)
      table_.contents.notes.push_back(
          fmt::format("line {} is taken for the columns' names; --no-header keeps it as data",
                      table_.layout.dialect.skip_lines + 1));
  }

  [[nodiscard]] std::vector<std::string> tensor_names() const {
    std::vector<std::string> names;
    std::set<std::string> taken;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      std::string name = header_.empty() ? "" : std::string(name_in_cell(header_[i]));
      std::ranges::replace_if(
          name, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
      if (name.empty() && i == 0 && !header_.empty()) name = "index";
      if (name.size() > max_column_name_bytes || !is_valid_name(name)) name = fmt::format("column{}", i + 1);
      while (!taken.insert(name).second) name += fmt::format("_{}", i + 1);
      names.push_back(std::move(name));
    }
    return names;
  }

  void check_named(const std::vector<std::string>& wanted, const std::vector<std::string>& names) const {
    for (const std::string& name : wanted) {
      if (std::ranges::count(names, name) == 0 && std::ranges::count(header_, name, name_in_cell) == 0)
        fail<NotFound>("it has no column {}; there are {}", quote(name), quote_some(names));
    }
  }

  [[nodiscard]] std::optional<DType> known_type(const OwnColumn& own) const {
    const auto found = known_.types.find(own.name);
    return found == known_.types.end() ? std::nullopt : std::optional(found->second);
  }

  /// For a column that is known as text: whether that is only the copy that keeps its numbers as they are written.
  [[nodiscard]] bool is_in_matrix(const OwnColumn& own) const {
    if (header_.empty())
      return !options_.csv.columns && columns_[own.cell].is_numeric() && columns_[own.cell].dressed > 0;
    return known_.in_matrix.contains(std::string(name_in_cell(header_[own.cell])));
  }

  void add_numbers(OwnColumn own) {
    const Column& column = columns_[own.cell];
    const bool has_codes = column.has_leading_zeros && !header_.empty() && column.is_int64('.');
    if (has_codes && options_.csv.columns && !options_.dtype && !known_type(own)) return add_text(std::move(own));
    numeric_.push_back(own.cell);
    if (column.first[bracketed] != 0)
      table_.contents.notes.push_back(describe({column.first[bracketed], own.cell}) +
                                      ", which is taken for a negative number");
    if (options_.csv.columns || (own.cell == 0 && table_.layout.has_row_names && columns_.size() > 1)) {
      own.dtype = DType::float64;
      if (!column.symbol.empty() && column.symbol != "%") own.attrs["units"] = fmt::format(R"("{}")", column.symbol);
      return table_.own_columns.push_back(std::move(own));
    }
    table_.columns.push_back(own.cell);
    if (!header_.empty()) table_.names.emplace_back(name_in_cell(header_[own.cell]));
    // The matrix has no place for symbols or leading zeros.
    if (column.dressed > 0 || has_codes || known_type(own) == DType::text) table_.own_columns.push_back(std::move(own));
  }

  void add_other(OwnColumn own) {
    const Column& column = columns_[own.cell];
    if (column.is_boolean()) {
      own.dtype = DType::boolean;
    } else if (column.is_dates()) {
      own.dtype = datetime64(column.unit);
      if (column.zoned > 0) own.attrs["timezone"] = R"("UTC")";
      if (const auto doubt = choose_date_order(own)) {
        const std::string reason = fmt::format("{}, or --text {} to keep it as written", *doubt, quote(own.name));
        if (!options_.partial) throw InvalidArgument(reason);
        table_.contents.unstorable.emplace_back(own.name, reason);
        return;
      }
    } else {
      return add_text(std::move(own));
    }
    table_.own_columns.push_back(std::move(own));
  }

  void add_text(OwnColumn own) {
    const Column& column = columns_[own.cell];
    if (column.texts > 0 && column.has_only_codes && column.has_na && column.numbers == 0 &&
        std::ranges::count(options_.csv.missing, "NA") == 0) {
      own.has_missing_words = false;
      table_.contents.notes.push_back(
          fmt::format("the column {} holds codes of two letters, so NA is kept as one; --missing NA makes it missing",
                      quote(own.name)));
    }
    table_.own_columns.push_back(std::move(own));
  }

  /// Returns what is wrong, if the order is not clear.
  [[nodiscard]] std::optional<std::string> choose_date_order(OwnColumn& own) const {
    const Column& column = columns_[own.cell];
    const auto at = [&](Sign sign) { return describe({column.first[sign], own.cell}); };
    if (const auto order = options_.csv.date_order) {
      own.date_order = *order;
      const Sign against = order == DateOrder::dmy ? not_dmy : order == DateOrder::mdy ? not_mdy : not_ymd;
      if (column.first[against] == 0) return std::nullopt;
      return at(against) + ", which is no date in that order; correct it, or use another --date-order";
    }
    if (column.first[short_year] != 0)
      return at(short_year) + ", whose year has two digits; use --date-order dmy, mdy or ymd for 1969 to 2068";
    if (column.first[not_dmy] != 0 && column.first[not_mdy] != 0)
      return fmt::format("the order of day and month varies: {}, but {}; correct it", at(not_dmy), at(not_mdy));
    own.date_order = column.first[not_dmy] == 0 ? DateOrder::dmy : DateOrder::mdy;
    if (column.first[not_dmy] != 0 || column.first[not_mdy] != 0 || column.first[unclear_date] == 0 ||
        column.prefers_day_first)
      return std::nullopt;
    return at(unclear_date) + ", which may have the day or the month first; use --date-order dmy or mdy";
  }

  [[noreturn]] void refuse_stray_text(Place place, std::string_view name) const {
    const std::string skip = place.line == last_line_ && place.line != first_line_ ? offer_to_end_before(place.line)
                                                                                   : offer_to_start_after(place.line);
    const bool may_be_units = table_.layout.has_header && place.line == first_line_;
    fail<InvalidArgument>(
        "{}, which otherwise holds numbers; correct it, keep the column as text with --text {}, or name it with "
        "--missing if it means NaN{}{}",
        describe(place), quote(name), skip, may_be_units ? ", below the names and a row of units" : "");
  }

  [[noreturn]] void refuse_misread(const OwnColumn& own) const {
    fail<Unsupported>(
        "it has no column of numbers: {}; check --delimiter, --decimal and --skip-lines, or keep it as text with "
        "--text {}",
        describe({columns_[own.cell].first[text], own.cell}), quote(own.name));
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
    return (delimiter != ',' || columns_.size() == 1) && std::ranges::any_of(numeric_, is_mixed);
  }

  void choose_dtypes() {
    const bool is_given = options_.dtype && tstore::is_number(*options_.dtype);
    table_.dtype = is_given ? *options_.dtype : dtype_for(table_.columns);
    for (OwnColumn& own : table_.own_columns) {
      if (own.dtype == DType::float64)
        own.dtype = is_given && options_.csv.columns ? *options_.dtype : dtype_for({&own.cell, 1});
    }
  }

  [[nodiscard]] DType dtype_for(std::span<const std::size_t> cells) const {
    if (std::ranges::all_of(cells, [&](std::size_t i) { return columns_[i].is_int64(table_.decimal); }))
      return DType::int64;
    if (const auto place = find(beyond_float64, cells)) {
      fail<InvalidArgument>(
          "{}, which float64 would round, and the table does not fit int64; use --dtype float64 to round it, or "
          "--dtype uint64 if that holds all, or {}keep its column as text with --text",
          describe(*place), options_.csv.columns ? "" : "give each column its own type with --columns, or ");
    }
    return DType::float64;
  }

  /// The first cell with that sign among the imported columns of numbers, or some of them.
  [[nodiscard]] std::optional<Place> find(Sign sign) const { return find(sign, numeric_); }
  [[nodiscard]] std::optional<Place> find(Sign sign, std::span<const std::size_t> cells) const {
    std::optional<Place> found;
    for (const std::size_t i : cells) {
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
  const KnownColumns& known_;
  Table table_;
  SplitNumbers split_numbers_;
  std::vector<std::string> header_;
  std::vector<Column> columns_;
  /// The imported columns of numbers.
  std::vector<std::size_t> numeric_;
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

Table survey(const File& file, const Layout& layout, const ImportOptions& options, const KnownColumns& known) {
  return Surveyor(file, layout, options, known).run();
}

}  // namespace tstore::formats::csv
