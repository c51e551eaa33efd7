// The decimal mark and the types of a table's numbers.
#pragma once

#include "tools/formats/csv/findings.hpp"
#include "tools/formats/csv/survey.hpp"

namespace tstore::formats::csv {

/// Sets them in the table, by its imported columns of numbers. Throws InvalidArgument if the mark is ambiguous, or a
/// number would be rounded.
void choose_number_types(const Findings& seen, std::span<const std::size_t> numeric, Table& table);

}  // namespace tstore::formats::csv
