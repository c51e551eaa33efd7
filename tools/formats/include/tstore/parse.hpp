// Reading selections and options from text, as the command line takes them. Malformed text is InvalidArgument.
#pragma once

#include <tstore/options.hpp>
#include <tstore/selection.hpp>

namespace tstore {

/// "1000,64", "(3,)" or "()".
[[nodiscard]] Shape parse_shape(std::string_view text);
/// The same, where an extent may be -1.
[[nodiscard]] Shape parse_open_shape(std::string_view text);
/// A shape, "rows", "blocks" or "auto".
[[nodiscard]] Chunks parse_chunks(std::string_view text);
/// "chunked" or "mapped".
[[nodiscard]] Storage parse_storage(std::string_view text);
/// What NumPy has between brackets: integers, ranges, "...", "None" and lists of integers.
[[nodiscard]] Selection parse_selection(std::string_view text);

}  // namespace tstore
