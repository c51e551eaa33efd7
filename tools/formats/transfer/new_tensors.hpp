// Which of an import's options apply to which array. Those for numbers spare the labels, dates and lists beside them.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Whether it is a plain array of numbers, other than a column that a table has beside its matrix.
[[nodiscard]] bool is_numeric(const Member& member, const Format& format);
/// The type that the options ask for, if that is meant for this member.
[[nodiscard]] std::optional<DType> asked_type(const Member& member, const Format& format, const ImportOptions& options);
/// For an empty tensor that is to take the member.
[[nodiscard]] CreateOptions options_for_new(const Member& member, const Format& format, const ImportOptions& options,
                                            DType dtype, const Shape& shape);

}  // namespace tstore::formats
