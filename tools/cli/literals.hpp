// Reading the values of options. Each function throws InvalidArgument for text that is malformed.
#pragma once

#include <tstore/options.hpp>
#include <tstore/selection.hpp>

namespace tstore::cli {

/// "1000,64", "(3,)" or "()".
[[nodiscard]] Shape parse_shape(std::string_view text);
/// A shape, "rows", "blocks" or "auto".
[[nodiscard]] Chunks parse_chunks(std::string_view text);
[[nodiscard]] Storage parse_storage(std::string_view text);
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
/// Whether the text is `second` and not `first`.
[[nodiscard]] bool parse_either(std::string_view text, std::string_view first, std::string_view second);
/// "time,y,x".
[[nodiscard]] std::vector<std::string> parse_names(std::string_view text);
/// What NumPy has between brackets: integers, ranges, "...", "None" and lists of integers.
[[nodiscard]] Selection parse_selection(std::string_view text);

/// A number, "true" or "false", or nested lists of them, converted to `dtype` with one rounding at most.
/// Throws UsageError if the text is malformed, and InvalidArgument if the cast fails.
[[nodiscard]] View parse_values(std::string_view text, DType dtype, Cast cast);

}  // namespace tstore::cli
