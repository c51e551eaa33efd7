// Whether a file's numbers mean the same in the tensor that they join.
#pragma once

#include "tools/formats/transfer/recoding.hpp"

namespace tstore::formats {

/// Throws InvalidArgument if the member has other units, packing, calendar or marks for missing data than the tensor.
/// A bare array, which has none of these and no names for its axes, fits any tensor.
void check_same_meaning(const Tensor& tensor, const Member& member);
/// The same for an append, which may convert the member's numbers instead. Bounds that have no units have those of
/// their coordinate, whose attributes the last two give.
[[nodiscard]] std::optional<Recoding> match_meaning(const Tensor& tensor, const TensorInfo& info, const Member& member,
                                                    const Attributes& stored_coordinate,
                                                    const Attributes& given_coordinate);
/// Gives a tensor, which has no elements yet, those attributes of that kind which only the member has.
void adopt_meaning(const Tensor& tensor, const Member& member);
/// Throws InvalidArgument if an axis of the member would land on another than the one of its name. The last axes meet.
void check_same_axes(const std::vector<std::string>& dims, const Member& member);

}  // namespace tstore::formats
