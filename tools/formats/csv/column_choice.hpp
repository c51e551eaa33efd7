// Which of a table's columns are imported, and whether as numbers, text, dates or bools.
#pragma once

#include "tools/formats/csv/findings.hpp"
#include "tools/formats/csv/survey.hpp"

namespace tstore::formats::csv {

/// Adds them to the table, and returns those of numbers. Throws InvalidArgument for an ambiguous column.
[[nodiscard]] std::vector<std::size_t> choose_columns(const Findings& seen, const KnownColumns& known, Table& table);

}  // namespace tstore::formats::csv
