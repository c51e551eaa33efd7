// Reading the values of options. Each function throws InvalidArgument for text that is malformed.
#pragma once

#include <tstore/parse.hpp>
#include <tstore/ragged_array.hpp>
#include <tstore/reports.hpp>

#include "tools/formats/parse/tokens.hpp"

namespace tstore::cli {

using tokens::parse_either;

[[nodiscard]] DType parse_type(std::string_view text);
/// Returns the text if it is one of the `choices`, which are each a `noun`.
[[nodiscard]] std::string parse_choice(std::string_view text, std::string_view noun,
                                       const std::vector<std::string>& choices);
/// "-1,1": two finite numbers, the lesser first.
[[nodiscard]] std::pair<double, double> parse_bounds(std::string_view text);
/// An integer that is not negative.
[[nodiscard]] std::int64_t parse_count(std::string_view text);
/// One ASCII character, or "tab".
[[nodiscard]] char parse_delimiter(std::string_view text);
/// "time,y,x".
[[nodiscard]] std::vector<std::string> parse_names(std::string_view text);

/// For text and bytes, a JSON list of strings and nulls, or else the text itself. For ragged rows, one or a list of
/// them.
[[nodiscard]] RaggedArray parse_cells(std::string_view text, const TensorInfo& tensor, Cast cast);
/// A number, a date, "true" or "false", or nested lists of them, converted to `dtype` with one rounding at most.
/// Throws UsageError if the text is malformed, and InvalidArgument if the cast fails.
[[nodiscard]] View parse_values(std::string_view text, DType dtype, Cast cast);

}  // namespace tstore::cli
