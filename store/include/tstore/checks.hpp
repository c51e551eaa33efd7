// The rules for names and shapes, for programs that check before they begin.
#pragma once

#include <string_view>

#include <tstore/dtype.hpp>
#include <tstore/shape.hpp>

namespace tstore {

inline constexpr std::size_t max_name_bytes = 400;

/// Whether a tensor, a tag or an axis can have it: 1 to max_name_bytes of UTF-8, without control characters.
[[nodiscard]] bool is_valid_name(std::string_view name);
/// Throws InvalidArgument, with the reason, unless it is valid.
void check_name(std::string_view name);
/// Throws InvalidArgument unless a tensor can have that shape.
void check_shape(const Shape& shape, DType dtype);

}  // namespace tstore
