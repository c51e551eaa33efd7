// Keeping the columns of a table in step, when its parts are appended one by one.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// The tensors whose names start with `prefix`, by the rest of their names, and the columns of the tensor `matrix`.
[[nodiscard]] KnownColumns known_columns(const Store& store, const std::string& prefix,
                                         const std::optional<std::string>& matrix);

/// Adds missing cells to a new column until it has `rows`, if its type has any.
void pad_with_missing(const Tensor& column, std::int64_t rows);

}  // namespace tstore::formats
