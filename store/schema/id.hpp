// What tensors and segments are known by.
#pragma once

#include <cstdint>

namespace tstore {

/// Tensors and segments share one sequence of IDs, and none is ever used again.
using Id = std::uint64_t;

/// The ID under which the store's own attributes are kept.
inline constexpr Id store_id = 0;

}  // namespace tstore
