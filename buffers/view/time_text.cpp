// Dates and durations as text.
#include <charconv>

#include "buffers/view/time_units.hpp"
#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

/// What comes before each field of a date after its year, and that field's unit, first value, limit and digits.
struct TimeField {
  std::string_view separator;
  TimeUnit unit;
  int first;
  int end;
  std::size_t digits;
};
constexpr auto time_fields = std::to_array<TimeField>({{"-", TimeUnit::months, 1, 13, 2},
                                                       {"-", TimeUnit::days, 1, 32, 2},
                                                       {"T", TimeUnit::hours, 0, 24, 2},
                                                       {":", TimeUnit::minutes, 0, 60, 2},
                                                       {":", TimeUnit::seconds, 0, 60, 2},
                                                       {".", TimeUnit::milliseconds, 0, 1000, 3},
                                                       {"", TimeUnit::microseconds, 0, 1000, 3},
                                                       {"", TimeUnit::nanoseconds, 0, 1000, 3},
                                                       {"", TimeUnit::picoseconds, 0, 1000, 3},
                                                       {"", TimeUnit::femtoseconds, 0, 1000, 3},
                                                       {"", TimeUnit::attoseconds, 0, 1000, 3}});

std::string_view symbol_of(DType time) {
  const std::string_view name = to_string(time);
  return name.substr(name.find('[') + 1, name.size() - name.find('[') - 2);
}

std::int64_t in_unit(std::int64_t count, TimeUnit from, TimeUnit to) {
  bool fits = true;
  return convert_time(count, datetime64(from), datetime64(to), fits);
}

std::optional<std::int64_t> exactly(std::int64_t count, DType from, DType to) {
  bool fits = true;
  count = convert_time(count, from, to, fits);
  return fits ? std::optional(count) : std::nullopt;
}

std::optional<std::int64_t> parse_duration(std::int64_t count, std::string_view symbol, DType dtype) {
  if (symbol.starts_with(' ')) symbol.remove_prefix(1);
  if (symbol.empty()) return count;
  for (int unit = 0; unit < time_unit_count; ++unit) {
    const DType given = timedelta64(static_cast<TimeUnit>(unit));
    if (symbol == symbol_of(given) && (unit_of(given) <= TimeUnit::months) == (unit_of(dtype) <= TimeUnit::months))
      return exactly(count, given, dtype);
  }
  return std::nullopt;
}

std::optional<std::int64_t> parse_after_year(std::int64_t year, std::string_view text, DType dtype) {
  std::optional<std::int64_t> count;
  if (year > std::numeric_limits<std::int64_t>::min() + 1970) count = year - 1970;
  TimeUnit unit = TimeUnit::years;
  for (const TimeField& field : time_fields) {
    if (text.empty() || !count) break;
    if (!text.starts_with(field.separator) && (field.unit != TimeUnit::hours || text[0] != ' ')) return std::nullopt;
    std::string digits(text.substr(field.separator.size(), field.digits));
    text.remove_prefix(field.separator.size() + digits.size());
    if (field.digits == 3 && !digits.empty()) digits.resize(3, '0');
    if (digits.size() != field.digits || digits.find_first_not_of("0123456789") != std::string::npos)
      return std::nullopt;
    const int value = std::stoi(digits);
    if (value < field.first || value >= field.end) return std::nullopt;
    if (value == field.first && field.digits == 3) continue;  // A finer unit would narrow the range.
    const std::int64_t whole = *count;
    count = exactly(whole, datetime64(unit), datetime64(field.unit));
    if (!count || __builtin_add_overflow(*count, value - field.first, &*count) ||
        in_unit(*count, field.unit, unit) != whole)
      return std::nullopt;
    unit = field.unit;
  }
  return count && text.empty() ? exactly(*count, datetime64(unit), dtype) : std::nullopt;
}

}  // namespace

std::string format_time(std::int64_t count, DType dtype) {
  if (count == not_a_time) return "NaT";
  if (kind_of(dtype) == DTypeKind::timedelta) return fmt::format("{} {}", count, symbol_of(dtype));
  const TimeUnit unit = unit_of(dtype);
  std::string text = fmt::format("{:04}", __extension__ __int128{in_unit(count, unit, TimeUnit::years)} + 1970);
  for (const TimeField& field : time_fields) {
    if (field.unit > (unit == TimeUnit::weeks ? TimeUnit::days : unit)) break;
    const std::int64_t all = in_unit(count, unit, field.unit);
    const int period = field.end - field.first;
    const std::int64_t value = field.unit == TimeUnit::days ? all - in_unit(in_unit(count, unit, TimeUnit::months),
                                                                            TimeUnit::months, TimeUnit::days)
                                                            : (all % period + period) % period;
    text += fmt::format("{}{:0{}}", field.separator, value + field.first, field.digits);
  }
  return text;
}

std::optional<std::int64_t> parse_time(std::string_view text, DType dtype) {
  if (text == "NaT") return not_a_time;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(end - text.data());
  return kind_of(dtype) == DTypeKind::timedelta ? parse_duration(number, text, dtype)
                                                : parse_after_year(number, text, dtype);
}

}  // namespace tstore
