// Choosing a tensor's chunk shape.
#pragma once

#include <tstore/options.hpp>

namespace tstore {

/// Applies a rule, or checks a shape that the user gave. `first_dim` is the name of the first axis, if any. Throws
/// InvalidArgument.
[[nodiscard]] Shape choose_chunks(const Chunks& request, const Shape& shape, std::size_t item_size,
                                  std::string_view first_dim);

}  // namespace tstore
