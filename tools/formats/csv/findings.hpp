// What the pass over a table's rows has seen, and how messages point at it.
#pragma once

#include "tools/formats/base/format.hpp"
#include "tools/formats/csv/column.hpp"
#include "tools/formats/csv/footer.hpp"
#include "tools/formats/csv/layout.hpp"

namespace tstore::formats::csv {

struct Findings {
  [[nodiscard]] std::string name_of(std::size_t column) const;
  /// Reads the cell again, since keeping one for each column and sign would take too much memory in a wide table.
  [[nodiscard]] std::string describe(Place place) const;
  /// Remedies to end a message with. They are empty if too many lines would go.
  [[nodiscard]] std::string offer_to_start_after(std::int64_t line) const;
  [[nodiscard]] std::string offer_to_end_before(std::int64_t line) const;

  const File& file;
  const Layout& layout;
  const ImportOptions& options;
  std::vector<std::string> header;
  std::vector<Column> columns;
  std::int64_t first_line = 0;
  std::int64_t last_line = 0;
  /// Whether the first column counts from 0 or 1, as the index that pandas and R write.
  bool numbers_rows = true;
};

}  // namespace tstore::formats::csv
