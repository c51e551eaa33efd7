#include "tools/formats/csv/outline.hpp"

#include "tools/formats/csv/cells.hpp"
#include "tools/formats/csv/dates.hpp"

namespace tstore::formats::csv {
namespace {

bool is_mark(char c) { return c == ',' || c == ' '; }

}  // namespace

Outline outline_of(const Rows& row, std::optional<char> decimal) {
  Outline outline{row.line(), row.gap().last_comment_line, row.excerpt(), std::vector<Cell>(row.size()), row.extent()};
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::string_view text = row.value(column);
    const Readings readings = readings_of(text, decimal);
    Cell& cell = outline.cells[column];
    cell = {text.empty(), readings.is_text(), readings.is_number(),
            readings.with_point == CellKind::integer && readings.with_comma == CellKind::integer};
    cell.is_percent = cell.is_number && text.ends_with('%');
    cell.is_typed = cell.is_text && ((text.size() > 1 && truth_of(text)) || WrittenDate::parse(text));
    cell.hash = std::hash<std::string_view>()(text);
    if (!cell.is_integer || !parse_plain(text, cell.label)) cell.label = -1;
    if (cell.is_number) cell.value = value_of(text, decimal.value_or(readings.decimal(row.dialect().usual_decimal())));
    outline.texts += cell.is_text ? 1 : 0;
    outline.numbers += cell.is_number ? 1 : 0;
    if (cell.is_number) outline.digits += text.size() - std::ranges::count_if(text, is_mark);
    outline.bytes += text.size() + 1;
    outline.has_comma = outline.has_comma || text.find(',') != text.npos;
  }
  outline.starts_with_quote = row.text().starts_with('"');
  outline.ends_with_quote = row.text().ends_with('"');
  return outline;
}

void take_sample(const File& file, const Dialect& dialect, std::optional<char> decimal, std::vector<Outline>& sample) {
  Rows rows(file, dialect);
  std::size_t bytes = 0;
  for (int spare_rows = 2; sample.size() < 100 && spare_rows > 0 && rows.next();) {
    if (bytes > (1 << 20)) --spare_rows;
    bytes += sample.emplace_back(outline_of(rows, decimal)).bytes;
  }
}

}  // namespace tstore::formats::csv
