// Dates and durations, as NumPy has them: 64-bit counts of a unit. Dates count from 1970, with no zone or leap second.
#pragma once

#include <limits>
#include <optional>

#include <tstore/dtype.hpp>

namespace tstore {

/// The numbers are part of the stored format.
enum class TimeUnit : std::uint8_t {
  years,
  months,
  weeks,
  days,
  hours,
  minutes,
  seconds,
  milliseconds,
  microseconds,
  nanoseconds,
  picoseconds,
  femtoseconds,
  attoseconds,
};
inline constexpr int time_unit_count = 13;

/// A missing date or duration, and their fill value by default.
inline constexpr std::int64_t not_a_time = std::numeric_limits<std::int64_t>::min();

// These convert to other units of their own kind, and to and from integers, which are the counts. Any other conversion
// is InvalidType, as is one of a duration between months or years and a unit of fixed length.
[[nodiscard]] constexpr DType datetime64(TimeUnit unit) { return static_cast<DType>(32 + static_cast<int>(unit)); }
[[nodiscard]] constexpr DType timedelta64(TimeUnit unit) { return static_cast<DType>(48 + static_cast<int>(unit)); }

[[nodiscard]] constexpr bool is_time(DType dtype) { return dtype >= datetime64(TimeUnit::years); }
[[nodiscard]] constexpr TimeUnit unit_of(DType time) { return static_cast<TimeUnit>(static_cast<int>(time) % 16); }

/// A date as in ISO 8601, to its unit, such as "2031-03-01T12:00". A duration such as "90 s". Or "NaT".
[[nodiscard]] std::string format_time(std::int64_t count, DType dtype);
/// Reads what format_time writes, in any unit. Nothing if it is malformed, or the type cannot hold it exactly.
[[nodiscard]] std::optional<std::int64_t> parse_time(std::string_view text, DType dtype);

}  // namespace tstore
