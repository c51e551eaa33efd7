// Converting dates and durations between units.
#pragma once

#include <tstore/time.hpp>

namespace tstore {

/// Throws InvalidType unless the types, of which one at least is a time, convert at all.
void check_time_conversion(DType from, DType to);
/// Rounds down and clamps, and then clears `fits`.
[[nodiscard]] std::int64_t convert_time(std::int64_t count, DType from, DType to, bool& fits);

}  // namespace tstore
