// Elements as text that reads back exactly.
#pragma once

#include <tstore/tensor.hpp>

#include "tools/formats/base/region.hpp"

namespace tstore::cli {

enum class Notation {
  python,
  /// NaN and infinities are strings, a complex number is a list of two, a duration is its count, and NaT is null.
  json,
};

/// The one element of a view.
[[nodiscard]] std::string format_element(const View& element, Notation notation);

/// All elements as nested lists, on one line.
[[nodiscard]] std::string format_line(const View& elements, Notation notation);

/// Text in quotes, bytes as Python or in base64, and a ragged row as a list.
[[nodiscard]] std::string format_cell(const RaggedArray& cells, std::int64_t cell, DType dtype, Notation notation);
/// The cells at one position of the first axis, on one line.
[[nodiscard]] std::string format_row_of_cells(const RaggedArray& cells, std::int64_t row, DType dtype,
                                              Notation notation);

/// Whether print_abbreviated leaves out any element of this shape.
[[nodiscard]] bool is_abbreviated(const Shape& shape);
/// Nested lists in aligned lines. Of a large region it reads and prints only the edges, as NumPy does.
void print_abbreviated(const Tensor& tensor, const formats::Region& region);
/// Nested JSON lists of every element, in bounded memory, with no newline.
void print_json_values(const Tensor& tensor, const formats::Region& region);

}  // namespace tstore::cli
