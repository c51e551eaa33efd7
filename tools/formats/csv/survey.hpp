// The pass over all rows that finds a table's shape, its columns, their decimal mark and their types.
#pragma once

#include "tools/formats/base/format.hpp"
#include "tools/formats/csv/layout.hpp"

namespace tstore::formats::csv {

/// A column that becomes a tensor of its own.
struct OwnColumn {
  std::size_t cell;
  /// A valid name, which no other has.
  std::string name;
  DType dtype;
  DateOrder date_order = DateOrder::ymd;
  /// Of text: whether words such as NA mean that it is missing.
  bool has_missing_words = true;
  Attributes attrs;
};

struct Table {
  Layout layout;
  std::int64_t rows = 0;
  std::vector<OwnColumn> own_columns;
  /// The cells of each row that make up the matrix, in rising order.
  std::vector<std::size_t> columns;
  /// One for each of those, or none.
  std::vector<std::string> names;
  char decimal = '.';
  /// The one asked for, or else int64 or float64.
  DType dtype = DType::float64;
  /// What it says besides members.
  Contents contents;
};

/// Throws DamagedFile for a malformed table, and InvalidArgument for an ambiguous one.
[[nodiscard]] Table survey(const File& file, const Layout& layout, const ImportOptions& options,
                           const KnownColumns& known);

}  // namespace tstore::formats::csv
