// Choosing a tensor's chunk shape.
#pragma once

#include <tstore/options.hpp>

namespace tstore {

/// Puts the extent of its axis in place of each -1. Throws InvalidArgument for an empty or ragged axis.
[[nodiscard]] Shape with_whole_axes(Shape chunks, const Shape& shape);

/// Applies a rule, or checks a shape that the user gave. `first_dim` is the name of the first axis, if any. Throws
/// InvalidArgument.
[[nodiscard]] Shape choose_chunks(const Chunks& request, const Shape& shape, std::size_t item_size,
                                  std::string_view first_dim);

}  // namespace tstore
