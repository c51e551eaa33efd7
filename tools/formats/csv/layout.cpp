#include "tools/formats/csv/layout.hpp"

#include <span>

#include "mmap/base/fail.hpp"
#include "tools/formats/csv/cells.hpp"
#include "tools/formats/format.hpp"

namespace tstore::formats::csv {
namespace {

struct Cell {
  bool is_empty = true;
  bool is_text = false;
  bool is_number = false;
  bool is_integer = false;
  /// Its value if it is an integer that may label a column, and otherwise -1.
  std::int32_t label = -1;

  [[nodiscard]] bool is_year() const { return label >= 1800 && label <= 2100; }
};

/// What there is to know of a row without its text.
struct Outline {
  std::int64_t line = 0;
  std::int64_t comment_above = 0;
  std::string excerpt;
  std::vector<Cell> cells;
  std::size_t extent = 0;
  std::size_t texts = 0;
  std::size_t numbers = 0;
  std::size_t number_bytes = 0;
  std::size_t bytes = 0;
  bool has_comma = false;

  [[nodiscard]] Cell at(std::size_t column) const { return column < cells.size() ? cells[column] : Cell(); }
  [[nodiscard]] bool starts_with_text() const {
    const auto first = std::ranges::find(cells, false, &Cell::is_empty);
    return first != cells.end() && first->is_text;
  }
};
using Sample = std::span<const Outline>;

Outline outline_of(const Rows& row, std::optional<char> decimal) {
  Outline outline{row.line(), row.gap().last_comment_line, row.excerpt(), std::vector<Cell>(row.size()), row.extent()};
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::string_view text = row.value(column);
    const Readings readings = readings_of(text, decimal);
    Cell& cell = outline.cells[column];
    cell = {text.empty(), readings.is_text(), readings.is_number(),
            readings.with_point == CellKind::integer && readings.with_comma == CellKind::integer};
    if (!cell.is_integer || !parse_plain(text, cell.label)) cell.label = -1;
    outline.texts += cell.is_text ? 1 : 0;
    outline.numbers += cell.is_number ? 1 : 0;
    outline.number_bytes += cell.is_number ? text.size() : 0;
    outline.bytes += text.size() + 1;
    outline.has_comma = outline.has_comma || text.find(',') != text.npos;
  }
  return outline;
}

/// Adds the first rows to `sample`, which keeps those before a fault.
void take_sample(const File& file, const Dialect& dialect, std::optional<char> decimal, std::vector<Outline>& sample) {
  Rows rows(file, dialect);
  std::size_t bytes = 0;
  for (int spare_rows = 2; sample.size() < 100 && spare_rows > 0 && rows.next();) {
    if (bytes > (1 << 20)) --spare_rows;
    bytes += sample.emplace_back(outline_of(rows, decimal)).bytes;
  }
}

/// How many bytes of the first rows are numbers beside other cells, if they are split as the dialect says.
/// A lone header has no numbers, and counts for 1 if it is split at all.
std::size_t fit_of(const File& file, const Dialect& dialect, std::optional<char> decimal) {
  std::vector<Outline> sample;
  try {
    take_sample(file, dialect, decimal, sample);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it comes again if this is the right delimiter.
  }
  const char delimiter = dialect.delimiter;
  if (delimiter == decimal && std::ranges::none_of(sample, &Outline::has_comma)) return 0;
  if (sample.size() == 1 && sample[0].numbers == 0 && delimiter != ' ') return sample[0].extent > 1 ? 1 : 0;
  std::size_t fit = 0;
  for (const Outline& row : sample) {
    // White space also pads cells and parts words.
    const bool is_split = (delimiter == '\t' ? row.extent : row.cells.size()) > 1;
    if (is_split && (delimiter != ' ' || row.texts == 0)) fit += row.number_bytes;
  }
  return fit;
}

char best_delimiter(const File& file, Dialect dialect, std::optional<char> decimal) {
  char best = decimal == ',' ? ';' : ',';
  std::size_t best_fit = 0;
  for (const char delimiter : {',', ';', '\t', '|', ' '}) {
    dialect.delimiter = delimiter;
    if (const std::size_t fit = fit_of(file, dialect, decimal); fit > best_fit) {
      best = delimiter;
      best_fit = fit;
    }
  }
  return best;
}

bool can_delimit(char c) {
  return c == '\t' || std::string_view(" !$%&'()*,/:;<=>?@[\\]^_`{|}~").find(c) != std::string_view::npos ||
         (c > 0 && c < ' ' && c != '\r' && c != '\n');
}

/// Excel's first line "sep=;".
std::optional<char> declared_delimiter(const File& file, const std::string& encoding) {
  Lines lines(file, encoding);
  std::string_view line = lines.next();
  if (line.starts_with('"')) line.remove_prefix(1);
  if (line.size() < 5 || !is_word(line.substr(0, 4), "sep=") || !can_delimit(line[4])) return std::nullopt;
  return line.find_first_not_of(std::string("\"\r\n") + line[4], 5) == line.npos ? std::optional(line[4])
                                                                                 : std::nullopt;
}

Dialect find_dialect(const File& file, const CsvOptions& options, char own_delimiter) {
  if (options.delimiter && !can_delimit(*options.delimiter)) {
    fail<InvalidArgument>("--delimiter cannot be a letter, digit, sign, point, quote, # or line end");
  }
  if (options.decimal && options.decimal != '.' && options.decimal != ',') {
    fail<InvalidArgument>("--decimal must be '.' or ','");
  }
  if (options.skip_lines.value_or(0) < 0) fail<InvalidArgument>("--skip-lines cannot be negative");
  if (options.skip_footer.value_or(0) < 0) fail<InvalidArgument>("--skip-footer cannot be negative");
  const auto declared = declared_delimiter(file, options.encoding);
  Dialect dialect{options.encoding, options.delimiter.value_or(declared.value_or(own_delimiter)),
                  std::max<std::int64_t>(options.skip_lines.value_or(0), declared ? 1 : 0)};
  dialect.missing = options.missing;
  if (options.skip_footer > 0) dialect.last_line = last_filled_line(file, options.encoding) - *options.skip_footer;
  if (!options.delimiter && !declared && own_delimiter == ',') {
    dialect.delimiter = best_delimiter(file, dialect, options.decimal);
  }
  return dialect;
}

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

/// The first of a row's numbers, if there are three or more and each is 1 above the one before.
std::optional<std::int64_t> start_of_count(const Outline& row) {
  if (row.numbers < 3) return std::nullopt;
  const std::int64_t start = std::ranges::find(row.cells, true, &Cell::is_number)->label;
  std::int64_t next = start;
  for (const Cell& cell : row.cells) {
    if (cell.is_number && cell.label != next++) return std::nullopt;
  }
  return start;
}

/// Whether a row numbers the columns, as in "0,1,2" or "name,1,2,3", and the next does not count like it.
bool counts_columns(const Outline& row, const Outline& next) {
  const auto start = start_of_count(row);
  return (start == 0 || (start == 1 && !row.cells.front().is_number)) && !start_of_count(next);
}

/// Whether a row's numbers look like labels that the rows below do not share: years, or pandas' 0, 1, 2.
bool has_numeric_labels(const Outline& row, Sample below) {
  if (below.empty() || row.numbers == 0 || row.cells.size() == 1) return false;
  if (counts_columns(row, below.front())) return true;
  std::int64_t count = 0;
  std::int32_t previous = -1;
  bool are_years = true;
  bool are_counted = true;
  bool are_rising = true;
  bool has_years_below = true;
  bool has_integers_below = false;
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const Cell cell = row.cells[column];
    if (!cell.is_number) continue;
    if (cell.label < 0 || cell.label == previous) return false;
    are_years = are_years && cell.is_year() && (count == 0 || std::abs(cell.label - previous) <= 10);
    are_counted = are_counted && cell.label == count;
    are_rising = are_rising && cell.label > previous;
    has_years_below = has_years_below && below.front().at(column).is_year();
    for (const Outline& other : below) has_integers_below = has_integers_below || other.at(column).is_integer;
    previous = cell.label;
    ++count;
  }
  if (are_years && !has_years_below) return true;
  if (are_counted && row.cells.front().is_empty) return true;
  return count > 1 && !has_integers_below && (are_counted || (are_rising && below.size() >= 5));
}

/// The rows above the first header that is fuller than each of them, and that has numbers right under it.
std::size_t count_title_rows(Sample sample) {
  for (std::size_t count = 1; count + 1 < sample.size() && sample[count - 1].starts_with_text(); ++count) {
    const Outline& header = sample[count];
    const Outline& data = sample[count + 1];
    const auto is_title = [&](const Outline& row) {
      return row.texts + row.numbers < header.texts || row.extent != header.extent;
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
                                               : "";
  fail<InvalidArgument>("line {} ('{}') fills 1 cell, but line {} fills {}; use --skip-lines {} if it is a title{}",
                        row.line, row.excerpt, sample[1].line, sample[1].extent, row.line, other_way);
}

enum class Role { header, data, unclear };

Role role_of(const Outline& first, Sample below) {
  const bool names_numbers = has_text_above_numbers(first, below);
  if (first.numbers == 0) {
    const bool has_numbers_below = std::ranges::any_of(below, &Outline::numbers);
    return names_numbers || (first.texts > 0 && !has_numbers_below) ? Role::header : Role::data;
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
  } else if (role == Role::header || options.header == true) {
    layout.has_header = true;
    layout.dialect.skip_lines = first.line - 1;
  }
}

}  // namespace

Layout find_layout(const File& file, const CsvOptions& options, char delimiter) {
  Layout layout{find_dialect(file, options, delimiter)};
  std::vector<Outline> first_rows;
  take_sample(file, layout.dialect, options.decimal, first_rows);
  Sample sample = first_rows;
  if (sample.empty()) fail<Unsupported>("it has no rows");

  if (!options.skip_lines) {
    if (const std::size_t count = options.header == false ? 0 : count_title_rows(sample); count > 0) {
      layout.title_line = sample.front().line;
      layout.title = sample.front().excerpt;
      sample = sample.subspan(count);
      layout.dialect.skip_lines = sample.front().line - 1;
    }
    refuse_possible_title(sample, layout.dialect.delimiter);
  }
  if (options.header != false) find_header(file, options, sample, layout);
  layout.dialect.keeps_empty_rows = options.keep_empty_rows == true;
  layout.dialect.keeps_blank_lines = layout.dialect.keeps_empty_rows && sample.front().cells.size() == 1;
  return layout;
}

}  // namespace tstore::formats::csv
