// Converting between the CF conventions' units of time, such as "hours since 2031-03-01".
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace tstore::formats {

struct CfTime {
  std::string units;
  /// Empty for the standard one.
  std::string calendar;
};

/// A count becomes (count * factor + shift) / divisor. All three are integers, with no common factor.
struct TimeMap {
  long double factor;
  long double shift;
  long double divisor;
};

/// Nothing unless both are durations, or dates in calendars with the same days. Months and years have no one length.
[[nodiscard]] std::optional<TimeMap> map_times(const CfTime& from, const CfTime& to);

}  // namespace tstore::formats
