// What a cell's text means. `decimal` is '.' or ',', and the other of the two may separate thousands.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tstore::formats::csv {

enum class CellKind : std::uint8_t { missing, text, integer, real };

[[nodiscard]] inline bool is_number(CellKind kind) { return kind == CellKind::integer || kind == CellKind::real; }

/// Without the spaces around it.
[[nodiscard]] std::string_view trimmed(std::string_view text);

/// How a spreadsheet may show a number: 5%, $5.00, or (4.3) for -4.3.
struct Dress {
  /// Without any of that.
  std::string_view bare;
  /// A currency's, or "%".
  std::string_view symbol;
  bool is_negative = false;
  bool has_brackets = false;
};
/// Nothing for a cell that has neither symbol nor brackets. What is bare need not be a number.
[[nodiscard]] std::optional<Dress> dress_of(std::string_view cell);

/// True or false in any case, or R's T or F.
[[nodiscard]] std::optional<bool> truth_of(std::string_view cell);
/// In a column of text, only the exact words count, since "none" or "Na" may be what it says.
[[nodiscard]] bool is_missing_text(std::string_view cell);

[[nodiscard]] CellKind kind_of_cell(std::string_view cell, char decimal);

/// A cell's kind with either decimal mark. It has the same value with both if it has the same kind.
struct Readings {
  CellKind with_point;
  CellKind with_comma;

  [[nodiscard]] bool is_missing() const { return with_point == CellKind::missing; }
  [[nodiscard]] bool is_text() const { return with_point == CellKind::text && with_comma == CellKind::text; }
  [[nodiscard]] bool is_number() const { return !is_missing() && !is_text(); }
  /// The mark that makes it a number, or `usual` if both do.
  [[nodiscard]] char decimal(char usual) const {
    return with_point == CellKind::text ? ',' : with_comma == CellKind::text ? '.' : usual;
  }
};

/// Both readings are the same if the mark is known.
[[nodiscard]] Readings readings_of(std::string_view cell, std::optional<char> decimal);

/// A cell that is a number, respelled for std::from_chars.
[[nodiscard]] std::string plain_number(std::string_view cell, char decimal);

/// The value of a cell that is a number, or NaN if float64 cannot hold it.
[[nodiscard]] double value_of(std::string_view cell, char decimal);

/// Whether the whole text is a number in the range of T, which is then in `value`.
template <class T>
[[nodiscard]] bool parse_plain(std::string_view text, T& value) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size();
}

/// Compares ASCII letters regardless of case.
[[nodiscard]] inline bool is_word(std::string_view text, std::string_view lower_case) {
  return std::ranges::equal(text, lower_case, {}, [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; });
}

[[nodiscard]] inline bool is_any_word(std::string_view text, std::initializer_list<std::string_view> lower_case) {
  return std::ranges::any_of(lower_case, [&](std::string_view word) { return is_word(text, word); });
}

}  // namespace tstore::formats::csv
