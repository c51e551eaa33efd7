#include "buffers/view/time_units.hpp"

#include <chrono>

#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

__extension__ using Int128 = __int128;

constexpr std::chrono::year_month first_month = std::chrono::year(1970) / 1;
/// The calendar repeats after 400 years, which keeps any date within the standard library's range.
constexpr std::int64_t days_per_era = 146'097;
constexpr std::int64_t months_per_era = 4800;

bool is_calendar(TimeUnit unit) { return unit <= TimeUnit::months; }

bool is_integer(DType dtype) {
  return kind_of(dtype) == DTypeKind::signed_integer || kind_of(dtype) == DTypeKind::unsigned_integer;
}

std::int64_t clamp_count(Int128 count, bool& fits) {
  constexpr Int128 most = std::numeric_limits<std::int64_t>::max();
  fits &= count >= -most && count <= most;
  return static_cast<std::int64_t>(std::clamp(count, -most, most));
}

Int128 divide_down(Int128 amount, Int128 unit) { return amount / unit - (amount % unit < 0 ? 1 : 0); }

/// Between two units of the calendar, or two of fixed length.
std::int64_t rescale(std::int64_t count, TimeUnit from, TimeUnit to, bool& fits) {
  constexpr std::array<int, time_unit_count> in_next{12, 0, 7, 24, 60, 60, 1000, 1000, 1000, 1000, 1000, 1000};
  Int128 factor = 1;
  for (auto unit = static_cast<int>(std::min(from, to)); unit < static_cast<int>(std::max(from, to)); ++unit)
    factor *= in_next[unit];
  if (from <= to) return clamp_count(count * std::min(factor, Int128{1} << 63), fits);
  fits &= count % factor == 0;
  return static_cast<std::int64_t>(divide_down(count, factor));
}

std::int64_t first_day_of(std::int64_t month, bool& fits) {
  const Int128 era = divide_down(month, months_per_era);
  const std::chrono::months rest(static_cast<int>(month - era * months_per_era));
  return clamp_count(era * days_per_era + std::chrono::sys_days((first_month + rest) / 1).time_since_epoch().count(),
                     fits);
}

std::int64_t month_of(std::int64_t day, bool& fits) {
  const Int128 era = divide_down(day, days_per_era);
  const std::chrono::year_month_day date(
      std::chrono::sys_days(std::chrono::days(static_cast<int>(day - era * days_per_era))));
  fits &= date.day() == std::chrono::day(1);
  return static_cast<std::int64_t>(era * months_per_era + (date.year() / date.month() - first_month).count());
}

}  // namespace

void check_time_conversion(DType from, DType to) {
  if (is_integer(from) || is_integer(to)) return;
  const bool keeps_length =
      kind_of(from) == DTypeKind::datetime || is_calendar(unit_of(from)) == is_calendar(unit_of(to));
  if (kind_of(from) != kind_of(to) || !keeps_length)
    fail<InvalidType>("{} does not convert to {}", to_string(from), to_string(to));
}

std::int64_t convert_time(std::int64_t count, DType from, DType to, bool& fits) {
  if (count == not_a_time) return count;
  const TimeUnit start = unit_of(from);
  const TimeUnit end = unit_of(to);
  if (is_calendar(start) == is_calendar(end)) return rescale(count, start, end, fits);
  if (is_calendar(start))
    return rescale(first_day_of(rescale(count, start, TimeUnit::months, fits), fits), TimeUnit::days, end, fits);
  return rescale(month_of(rescale(count, start, TimeUnit::days, fits), fits), TimeUnit::months, end, fits);
}

}  // namespace tstore
