#include "tools/formats/csv/dialect.hpp"

#include "mmap/base/fail.hpp"
#include "tools/formats/base/format.hpp"
#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/outline.hpp"

namespace tstore::formats::csv {
namespace {

/// How many digits of the first rows are in numbers beside other cells, if they are split as the dialect says.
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
    // White space also pads cells and parts words, unless those are quoted, as R's write.table does.
    const bool is_split = (delimiter == '\t' ? row.extent : row.cells.size()) > 1;
    if (is_split &&
        (delimiter != ' ' || row.texts == 0 || row.starts_with_quote || (row.texts == 1 && row.ends_with_quote)))
      fit += row.digits;
  }
  return fit;
}

/// For a table in which no delimiter shows numbers: how many cells each of its first rows has, or 0 if they differ.
std::size_t even_width(const File& file, const Dialect& dialect, std::optional<char> decimal) try {
  std::vector<Outline> sample;
  take_sample(file, dialect, decimal, sample);
  const auto fits = [&](const Outline& row) {
    // Words have spaces too, so these delimit only where the rows after the first are mostly numbers.
    return row.cells.size() == sample.back().cells.size() &&
           (dialect.delimiter != ' ' || &row == sample.data() || row.numbers > row.texts);
  };
  if (sample.size() < 2 || (dialect.delimiter == decimal && std::ranges::none_of(sample, &Outline::has_comma)))
    return 0;
  return std::ranges::all_of(sample, fits) ? sample.back().cells.size() : 0;
} catch (const Error&) {
  return 0;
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
  if (best_fit > 0) return best;
  for (std::size_t best_width = 1; const char delimiter : {',', ';', '\t', '|', ' '}) {
    dialect.delimiter = delimiter;
    if (const std::size_t width = even_width(file, dialect, decimal);
        width > best_width && (delimiter != ' ' || best_width == 1)) {
      best = delimiter;
      best_width = width;
    }
  }
  return best;
}

/// A tab, unless the rows have none and make sense only with another delimiter.
char delimiter_of_tsv(const File& file, const Dialect& dialect, std::optional<char> decimal) {
  std::vector<Outline> sample;
  try {
    take_sample(file, dialect, decimal, sample);
  } catch (const DamagedFile&) {  // NOLINT(bugprone-empty-catch): as in fit_of().
  }
  if (std::ranges::any_of(sample, [](const Outline& row) { return row.cells.size() > 1; })) return '\t';
  Dialect other = dialect;
  other.delimiter = best_delimiter(file, dialect, decimal);
  if (fit_of(file, other, decimal) == 0) return '\t';
  const auto number = std::ranges::find_if(sample, &Outline::numbers);
  if (number == sample.end()) return other.delimiter;
  if (other.delimiter != ',' || !sample.front().has_comma || !number->has_comma || decimal) return '\t';
  fail<InvalidArgument>(
      "line {} ('{}') has no tab, and may be one number or several; use --delimiter tab or --delimiter ,", number->line,
      number->excerpt);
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

}  // namespace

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
  dialect.is_guessed = !options.delimiter && !declared;
  if (dialect.is_guessed) {
    dialect.delimiter = own_delimiter == '\t' ? delimiter_of_tsv(file, dialect, options.decimal)
                                              : best_delimiter(file, dialect, options.decimal);
  }
  return dialect;
}

}  // namespace tstore::formats::csv
