// Telling from a file's first rows where its table starts, and whether that has a header.
#pragma once

#include <tstore/formats.hpp>

#include "tools/formats/csv/rows.hpp"

namespace tstore::formats::csv {

struct Layout {
  /// Its first row is the header, or else the first row of data.
  Dialect dialect;
  bool has_header = false;
  /// Whether nothing but custom speaks for it, since it has text above text.
  bool is_header_assumed = false;
  /// Whether the header has no cell above the first column, which holds the rows' names, as R's write.table has it.
  bool has_row_names = false;
  /// The first line of a title above the table, or 0.
  std::int64_t title_line = 0;
  std::string title;
};

/// `delimiter` is the format's own. Throws InvalidArgument where the file is ambiguous.
[[nodiscard]] Layout find_layout(const File& file, const CsvOptions& options, char delimiter);

}  // namespace tstore::formats::csv
