// The pass over all rows that finds a table's shape, its columns of numbers, their decimal mark and their type.
#pragma once

#include "tools/formats/csv/layout.hpp"

namespace tstore::formats::csv {

struct Table {
  Layout layout;
  std::int64_t rows = 0;
  /// The cells of each row that are imported, in rising order.
  std::vector<std::size_t> columns;
  /// One for each of those, or none.
  std::vector<std::string> names;
  char decimal = '.';
  /// The one asked for, or else int64 or float64.
  DType dtype = DType::float64;
  std::vector<std::pair<std::string, std::string>> left_out;
};

/// Throws DamagedFile for a malformed table, and InvalidArgument for an ambiguous one.
[[nodiscard]] Table survey(const File& file, const Layout& layout, const ImportOptions& options);

}  // namespace tstore::formats::csv
