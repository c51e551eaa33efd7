#include "tools/formats/csv/findings.hpp"

#include "tools/formats/csv/names.hpp"

namespace tstore::formats::csv {
namespace {

/// The most lines that a message offers to skip as a title or footer.
constexpr std::int64_t max_margin_lines = 30;

}  // namespace

std::string Findings::offer_to_start_after(std::int64_t line) const {
  if (line - layout.dialect.skip_lines > max_margin_lines) return "";
  return fmt::format("; --skip-lines {} starts the table on line {}", line, line + 1);
}

std::string Findings::offer_to_end_before(std::int64_t line) const {
  const std::int64_t footer = last_filled_line(file, options.csv.encoding, line + max_margin_lines) - line + 1;
  return footer > max_margin_lines ? "" : fmt::format("; --skip-footer {} ends the table above line {}", footer, line);
}

std::string Findings::name_of(std::size_t column) const {
  const bool has_name = !header.empty() && !header[column].empty();
  return has_name ? excerpt(name_in_cell(header[column])) : fmt::format("column {}", column + 1);
}

std::string Findings::describe(Place place) const {
  Dialect dialect = layout.dialect;
  dialect.skip_lines = place.line - 1;
  dialect.starts_in_comment = false;
  Rows row(file, std::move(dialect));
  if (!row.next() || row.size() <= place.column) fail_as_changed();
  return fmt::format("line {} has '{}' in column {}{}", place.line, excerpt(row[place.column]), place.column + 1,
                     header.empty() ? "" : fmt::format(" ('{}')", excerpt(name_in_cell(header[place.column]))));
}

}  // namespace tstore::formats::csv
