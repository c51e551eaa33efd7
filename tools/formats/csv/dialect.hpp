// Telling from the options and a file's first rows how it is split.
#pragma once

#include <tstore/formats.hpp>

#include "tools/formats/csv/rows.hpp"

namespace tstore::formats::csv {

/// `own_delimiter` is the format's: a tab holds if the rows have any, and a comma only if nothing fits better.
/// Throws InvalidArgument for a bad option, or where the file is ambiguous.
[[nodiscard]] Dialect find_dialect(const File& file, const CsvOptions& options, char own_delimiter);

}  // namespace tstore::formats::csv
