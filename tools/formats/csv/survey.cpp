#include "tools/formats/csv/survey.hpp"

#include "mmap/base/fail.hpp"
#include "tools/formats/base/format.hpp"
#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/column_choice.hpp"
#include "tools/formats/csv/footer.hpp"
#include "tools/formats/csv/number_types.hpp"
#include "tools/formats/csv/split_numbers.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::int64_t cells_between_reports = 1 << 20;

/// A row that sets a bound on the table's width.
struct Bound {
  std::size_t cells;
  std::int64_t line = 0;
  std::string excerpt;
};

class Surveyor {
 public:
  Surveyor(const File& file, const Layout& layout, const ImportOptions& options)
      : file_(file), options_(options), table_{layout}, seen_{file, layout, options}, split_numbers_(layout, options) {}

  Table run(const KnownColumns& known) && {
    scan();
    check_rows();
    note_skipped_lines();
    const auto numeric = choose_columns(seen_, known, table_);
    check_sums(numeric);
    choose_number_types(seen_, numeric, table_);
    return std::move(table_);
  }

 private:
  void scan() {
    Rows row(file_, table_.layout.dialect);
    if (table_.layout.has_header && row.next()) {
      if (table_.layout.has_row_names) seen_.header.emplace_back();
      measure(row, seen_.header.size());
      for (std::size_t i = 0; i < row.size(); ++i) seen_.header.emplace_back(row[i]);
    }
    std::int64_t cells = 0;
    while (row.next()) {
      note_gap(row.gap());
      if (blank_line_ == 0 && narrowest_.line != 0) blank_line_ = row.gap().first_blank_line;
      split_numbers_.add(row);
      measure(row);
      for (std::size_t i = 0; i < std::min(row.size(), seen_.columns.size()); ++i)
        note_cell(row.value(i), {row.line(), i});
      if (table_.rows == 0) first_row_number_ = row[0] == "1" ? 1 : 0;
      std::int64_t number = 0;
      seen_.numbers_rows =
          seen_.numbers_rows && parse_plain(row[0], number) && number == first_row_number_ + table_.rows;
      if (table_.rows == 0) seen_.first_line = row.line();
      seen_.last_line = row.line();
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
      seen_.columns.resize(widest_.cells, added);
    }
    if (narrowest_.cells >= widest_.cells) return;
    const auto& [earlier, later] = std::minmax(narrowest_, widest_, [](auto& a, auto& b) { return a.line < b.line; });
    fail<DamagedFile>(
        "line {} ('{}') has {} cell{}, but line {} has {}; mend it, or check --delimiter{}", later.line, later.excerpt,
        later.cells, later.cells == 1 ? "" : "s", earlier.line, earlier.cells,
        offer_one_column() + seen_.offer_to_start_after(later.line - 1) + seen_.offer_to_end_before(later.line));
  }

  [[nodiscard]] std::string offer_one_column() const {
    return split_numbers_.is_possible() ? fmt::format("; {} reads each row as one number", split_numbers_.remedy())
                                        : "";
  }

  void note_cell(std::string_view cell, Place place) {
    const Readings readings = seen_.columns[place.column].add(cell, place.line, options_.csv.decimal);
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
    if (seen_.columns.size() == 1 && blank_line_ != 0 && !options_.csv.empty_rows.has_value()) {
      fail<InvalidArgument>(
          "line {} is blank, which in a table of one column may be a missing value; use --empty-rows nan or "
          "--empty-rows skip",
          blank_line_);
    }
    split_numbers_.check();
    if (const auto label = footer_labels_.find(table_.rows))
      refuse_possible_footer(seen_.describe(*label), label->line);
  }

  void check_sums(std::span<const std::size_t> numeric) const {
    if (const char* figures = footer_sums_.find(seen_.last_line, numeric)) {
      refuse_possible_footer(fmt::format("line {} has the {} of the rows above it", seen_.last_line, figures),
                             seen_.last_line);
    }
  }

  void refuse_possible_footer(std::string_view sign, std::int64_t line) const {
    if (options_.csv.skip_footer) return;
    fail<InvalidArgument>("{}, so the last {} may be a footer; use --skip-footer {}, or --skip-footer 0 if it is data",
                          sign, line == seen_.last_line ? "row" : "rows",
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
    if (!layout.has_header && narrowest_.cells > seen_.columns.size()) {
      table_.contents.left_out.emplace_back(seen_.name_of(seen_.columns.size()),
                                            "it is empty, as if each row ended with a delimiter");
    }
    if (row_like_comment_ != 0) {
      table_.contents.left_out.emplace_back(
          fmt::format("line {}", row_like_comment_),
          "lines that start with '# ' are comments; quote the first cell of any that is a row");
    }
  }

  const File& file_;
  const ImportOptions& options_;
  Table table_;
  Findings seen_;
  SplitNumbers split_numbers_;
  Bound narrowest_{max_columns + 1};
  Bound widest_{0};
  /// The first between two rows.
  std::int64_t blank_line_ = 0;
  std::int64_t empty_rows_ = 0;
  std::int64_t first_empty_row_ = 0;
  std::int64_t row_like_comment_ = 0;
  std::int64_t last_text_line_ = 0;
  FooterLabels footer_labels_;
  FooterSums footer_sums_;
  std::int64_t first_row_number_ = 0;
};

}  // namespace

Table survey(const File& file, const Layout& layout, const ImportOptions& options, const KnownColumns& known) {
  return Surveyor(file, layout, options).run(known);
}

}  // namespace tstore::formats::csv
