// Names of columns, in a header's cells and in a tensor's attribute.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tstore::formats::csv {

/// A line whose cells a spreadsheet and our own import both take for text.
[[nodiscard]] std::string header_for(const std::vector<std::string>& names, char delimiter);
/// The same for a text in a row of data.
[[nodiscard]] std::string cell_for(std::string_view text);
/// The name or text in such a cell, which has lost its quotes.
[[nodiscard]] std::string_view name_in_cell(std::string_view cell);

[[nodiscard]] std::string names_to_json(const std::vector<std::string>& names);
/// Nothing unless it is a list of strings.
[[nodiscard]] std::optional<std::vector<std::string>> names_from_json(const std::string& json);

}  // namespace tstore::formats::csv
