#include "tools/formats/csv/layout.hpp"

#include "mmap/base/fail.hpp"
#include "tools/formats/base/format.hpp"
#include "tools/formats/csv/dialect.hpp"
#include "tools/formats/csv/numeric_labels.hpp"

namespace tstore::formats::csv {
namespace {

bool holds_numbers(Sample rows, std::size_t column) {
  const auto numbers = std::ranges::count_if(rows, [&](const Outline& row) { return row.at(column).is_number; });
  const auto texts = std::ranges::count_if(rows, [&](const Outline& row) { return row.at(column).is_text; });
  return numbers > 0 && numbers >= texts;
}

bool has_text_above_numbers(const Outline& row, Sample below) {
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    if (row.cells[column].is_text && holds_numbers(below, column)) return true;
  }
  return false;
}

/// The rows above the first header that has numbers right under it, and is fuller than each of them or, in a table of
/// one column, is set apart from them.
std::size_t count_title_rows(Sample sample) {
  if (!sample.front().starts_with_text()) return 0;
  for (std::size_t count = 1; count + 1 < sample.size(); ++count) {
    const Outline& above = sample[count - 1];
    const bool is_spacer = above.texts + above.numbers == 0;
    if (!is_spacer && !above.starts_with_text()) break;
    const Outline& header = sample[count];
    const Outline& data = sample[count + 1];
    const auto is_title = [&](const Outline& row) {
      // Names for the table's columns are the header, and what was taken for it holds units.
      const bool spans_table = row.extent >= std::max(header.extent, data.extent) || row.texts > header.texts;
      if (row.texts + row.numbers >= 2 && row.extent <= data.cells.size() && spans_table) return false;
      return row.texts + row.numbers < header.texts || row.extent != header.extent ||
             (header.extent == 1 && (is_spacer || header.line > above.line + 1));
    };
    if (header.numbers == 0 && header.extent <= data.cells.size() && data.extent <= header.cells.size() &&
        has_text_above_numbers(header, {&data, 1}) && std::ranges::all_of(sample.first(count), is_title)) {
      return count;
    }
  }
  return 0;
}

void refuse_possible_title(Sample sample, char delimiter) {
  if (sample.size() < 2 || sample[0].extent > 1 || sample[0].texts == 0 || sample[1].extent == 1) return;
  const Outline& row = sample[0];
  const char* other_way = row.cells.size() > 1 ? ", or --skip-lines 0 if it is part of the table"
                          : delimiter == ','   ? ", or --delimiter ';' if the commas below are inside numbers"
                          : delimiter == ' '   ? ", or --delimiter ';' if the spaces below are inside numbers"
                                               : "";
  fail<InvalidArgument>("line {} ('{}') fills 1 cell, but line {} fills {}; use --skip-lines {} if it is a title{}",
                        row.line, row.excerpt, sample[1].line, sample[1].extent, row.line, other_way);
}

/// Whether the first row has a name for each column but the first, and that one plainly names the rows.
bool has_header_without_corner(Sample sample, char delimiter) {
  const Outline& header = sample.front();
  const Sample below = sample.subspan(1);
  const std::size_t width = header.cells.size() + 1;
  const auto all = [&](auto test) { return std::ranges::all_of(below, test); };
  if (header.extent != header.cells.size() || !all([&](const Outline& row) { return row.cells.size() == width; }) ||
      all([&](const Outline& row) { return row.extent < width; })) {
    return false;
  }
  if (header.starts_with_quote && all([](const Outline& row) { return row.starts_with_quote; })) {
    // One quoted cell above rows that are quoted throughout is as likely a title.
    return header.numbers == 0 &&
           (width > 2 || delimiter == ' ' || all([](const Outline& row) { return !row.ends_with_quote; }));
  }
  if (width == 2 || header.texts != header.cells.size()) return false;
  // Between commas, a count may be the whole parts of numbers such as 1,5.
  const auto is_counted = [&](const Outline& row) {
    return delimiter != ',' && row.cells[0].label == &row - sample.data();
  };
  return all([](const Outline& row) { return row.cells[0].is_text && row.numbers > 0; }) ||
         (below.size() > 1 && all(is_counted));
}

/// Names of quantiles, such as 25%, are no numbers above a column that has no percentages.
void take_percents_for_names(std::vector<Outline>& rows) {
  const auto is_plain = [](const Cell& cell) { return cell.is_number && !cell.is_percent; };
  const auto end =
      std::ranges::find_if(rows, [&](const Outline& row) { return std::ranges::any_of(row.cells, is_plain); });
  for (auto row = rows.begin(); row != end && end != rows.end(); ++row) {
    for (std::size_t column = 0; column < row->cells.size(); ++column) {
      if (!row->cells[column].is_percent ||
          std::any_of(end, rows.end(), [&](const Outline& below) { return below.at(column).is_percent; }))
        continue;
      row->cells[column] = {.is_empty = false, .is_text = true};
      --row->numbers;
      ++row->texts;
    }
  }
}

enum class Role { header, assumed_header, data, unclear };

/// For a first row that has no numbers, and no text above any. Nothing unless dates or true and false tell.
std::optional<Role> role_by_types(const Outline& first, Sample below) {
  std::optional<Role> role;
  for (std::size_t column = 0; column < first.cells.size() && !below.empty(); ++column) {
    const auto is_typed = [&](const Outline& row) { return row.at(column).is_typed; };
    const auto is_other = [&](const Outline& row) { return row.at(column).is_text && !is_typed(row); };
    if (std::ranges::none_of(below, is_typed) || std::ranges::any_of(below, is_other)) continue;
    if (is_other(first)) return Role::header;
    if (is_typed(first)) role = Role::data;
  }
  return role;
}

bool comes_again(const Outline& first, Sample below) {
  for (std::size_t column = 0; column < first.cells.size(); ++column) {
    const Cell& cell = first.cells[column];
    if (cell.is_text &&
        std::ranges::any_of(below, [&](const Outline& row) { return row.at(column).hash == cell.hash; }))
      return true;
  }
  return false;
}

Role role_of(const Outline& first, Sample below) {
  const bool names_numbers = has_text_above_numbers(first, below);
  if (first.numbers == 0) {
    const bool has_numbers_below = std::ranges::any_of(below, &Outline::numbers);
    if (names_numbers) return Role::header;
    if (const auto role = role_by_types(first, below)) return *role;
    if (first.texts > 0 && !has_numbers_below) return comes_again(first, below) ? Role::unclear : Role::assumed_header;
    // Its text is above text, and its numbers are missing. R and pandas leave the corner above the rows' names empty.
    const auto has_first_cell = [](const Outline& row) { return !row.cells.front().is_empty; };
    const bool has_corner = first.cells.front().is_empty && std::ranges::all_of(below, has_first_cell);
    return first.texts == 0 ? Role::data : has_corner ? Role::header : Role::unclear;
  }
  const bool has_labels = has_numeric_labels(first, below);
  if (names_numbers && has_labels) return Role::header;
  return names_numbers || has_labels ? Role::unclear : Role::data;
}

/// Whether the comment right above a row has one name for each of its cells.
bool has_names_in_comment(const File& file, Dialect dialect, const Outline& row) try {
  if (row.comment_above == 0 || row.comment_above != row.line - 1) return false;
  dialect.skip_lines = row.comment_above - 1;
  dialect.starts_in_comment = true;
  Rows comment(file, dialect);
  if (!comment.next() || comment.line() != row.comment_above || comment.size() != row.cells.size()) return false;
  const bool is_prose = comment.size() == 1 && comment[0].find(' ') != std::string_view::npos;
  return !is_prose && outline_of(comment, std::nullopt).texts == comment.size();
} catch (const DamagedFile&) {
  return false;  // A comment need not balance its quotes.
}

void find_header(const File& file, const CsvOptions& options, Sample sample, Layout& layout) {
  const Outline& first = sample.front();
  const Role role = role_of(first, sample.subspan(1));
  if (role == Role::unclear && !options.header) {
    fail<InvalidArgument>("line {} ('{}') may be names of columns or data; use --header or --no-header", first.line,
                          first.excerpt);
  }
  if (role == Role::data && has_names_in_comment(file, layout.dialect, first)) {
    layout.has_header = true;
    layout.dialect.skip_lines = first.comment_above - 1;
    layout.dialect.starts_in_comment = true;
  } else if (role == Role::header || role == Role::assumed_header || options.header == true) {
    layout.is_header_assumed = role == Role::assumed_header && !options.header;
    layout.has_header = true;
    layout.dialect.skip_lines = first.line - 1;
  }
}

}  // namespace

Layout find_layout(const File& file, const CsvOptions& options, char delimiter) {
  Layout layout{find_dialect(file, options, delimiter)};
  std::vector<Outline> first_rows;
  take_sample(file, layout.dialect, options.decimal, first_rows);
  take_percents_for_names(first_rows);
  Sample sample = first_rows;
  if (sample.empty()) fail<Unsupported>("it has no rows");

  if (!options.skip_lines) {
    if (const std::size_t count = options.header == false ? 0 : count_title_rows(sample); count > 0) {
      layout.title_line = sample.front().line;
      layout.title = sample.front().excerpt;
      sample = sample.subspan(count);
      layout.dialect.skip_lines = sample.front().line - 1;
    }
  }
  if (options.header != false && has_header_without_corner(sample, layout.dialect.delimiter)) {
    layout.has_header = layout.has_row_names = true;
    layout.dialect.skip_lines = sample.front().line - 1;
  } else {
    if (!options.skip_lines) refuse_possible_title(sample, layout.dialect.delimiter);
    if (options.header != false) find_header(file, options, sample, layout);
  }
  const Sample body = sample.subspan(layout.has_header && !layout.dialect.starts_in_comment ? 1 : 0);
  if (layout.dialect.delimiter != ' ' &&
      std::ranges::any_of(body, [](const Outline& row) { return row.at(0).is_text && !row.at(0).is_typed; })) {
    layout.dialect.text_rows_after = sample.front().line;
    layout.dialect.row_width = body.front().cells.size();
  }
  layout.dialect.keeps_empty_rows = options.empty_rows == EmptyRows::nan;
  layout.dialect.keeps_blank_lines =
      layout.dialect.keeps_empty_rows && sample.front().cells.size() == 1 && !layout.has_row_names;
  return layout;
}

}  // namespace tstore::formats::csv
