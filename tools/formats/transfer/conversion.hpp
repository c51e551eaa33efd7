// Choosing types for imports and exports, and telling whether values survive them.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Whether both are numbers, dates, durations or strings. An import or export converts only within a sort.
[[nodiscard]] bool is_same_sort(DType a, DType b);
/// The narrowest type that holds every value of both. Where none does, the widest type of the more general kind.
[[nodiscard]] DType common_type(DType a, DType b);
/// Whether `wide` holds every value of `narrow` exactly.
[[nodiscard]] bool holds_all(DType wide, DType narrow);
/// Throws InvalidArgument if converting the integers to `dtype` would round one.
void check_exact(const View& integers, DType dtype);
/// Bools as new memory that holds only 0 and 1, since any other byte is true as well. Other types are returned as is.
[[nodiscard]] View with_plain_bools(const View& elements);
/// A fill value, 0 if absent, in another type. Nothing if that type cannot hold it.
[[nodiscard]] std::optional<View> convert_fill(const std::optional<View>& fill_value, DType dtype, Cast cast);
/// Whether it is a coordinate or the bounds of one, or counts dates: a label, which must not be rounded.
[[nodiscard]] bool is_label(const Member& member);
/// Whether a transfer converts the member to the type that was asked for. Labels only widen, and integers that are
/// marked as `_Unsigned` stay as they are.
[[nodiscard]] bool takes_type(const Member& member, DType asked);
/// Whether converting the member might round a label, or misread an integer that is marked as `_Unsigned`.
[[nodiscard]] bool may_change_in(const Member& member, DType dtype);
/// Throws InvalidArgument if it would for one of these elements, which are packed and have the member's type.
void check_unchanged_in(const Member& member, DType dtype, const View& elements);
/// Converts the attributes that mark missing or valid elements as the elements are, so that they still match.
void convert_marks(Attributes& attrs, DType from, DType to);

}  // namespace tstore::formats
