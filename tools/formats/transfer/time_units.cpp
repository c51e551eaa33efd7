#include "tools/formats/transfer/time_units.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <chrono>
#include <map>
#include <numeric>
#include <regex>

namespace tstore::formats {
namespace {

__extension__ using Nanoseconds = __int128;

constexpr std::int64_t second_length = 1'000'000'000;

std::string lower_case(const std::string& text) { return boost::to_lower_copy(text, std::locale::classic()); }

std::optional<std::int64_t> length_of_unit(std::string name) {
  static const std::map<std::string, std::int64_t> lengths{{"day", 86'400 * second_length},
                                                           {"d", 86'400 * second_length},
                                                           {"hour", 3600 * second_length},
                                                           {"hr", 3600 * second_length},
                                                           {"h", 3600 * second_length},
                                                           {"minute", 60 * second_length},
                                                           {"min", 60 * second_length},
                                                           {"second", second_length},
                                                           {"sec", second_length},
                                                           {"s", second_length},
                                                           {"millisecond", 1'000'000},
                                                           {"ms", 1'000'000},
                                                           {"microsecond", 1000},
                                                           {"us", 1000},
                                                           {"nanosecond", 1},
                                                           {"ns", 1}};
  if (name.size() > 2 && name.ends_with('s')) name.pop_back();
  const auto found = lengths.find(name);
  return found == lengths.end() ? std::nullopt : std::optional(found->second);
}

std::string calendar_named(const std::string& given) {
  const std::string name = lower_case(given);
  return name.empty() || name == "gregorian" ? "standard"
         : name == "365_day"                 ? "noleap"
         : name == "366_day"                 ? "all_leap"
                                             : name;
}

/// The real calendars count from 1970 on one line of days. The others each have their own.
std::optional<std::int64_t> day_number(const std::string& calendar, int year, int month, int day) {
  constexpr std::array<int, 13> days_before{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
  constexpr std::int64_t julian_days_to_1970 = 719'164;
  if (month < 1 || month > 12 || day < 1) return std::nullopt;
  if (calendar == "360_day") return day > 30 ? std::nullopt : std::optional(year * 360 + (month - 1) * 30 + day - 1);
  const bool is_julian =
      calendar == "julian" || (calendar == "standard" && std::tuple(year, month, day) < std::tuple(1582, 10, 15));
  if (calendar == "proleptic_gregorian" || (calendar == "standard" && !is_julian)) {
    const std::chrono::year_month_day date = std::chrono::year(year) / month / day;
    return date.ok() ? std::optional<std::int64_t>(std::chrono::sys_days(date).time_since_epoch().count())
                     : std::nullopt;
  }
  if (is_julian ? year < 1 : calendar != "noleap" && calendar != "all_leap") return std::nullopt;
  const int leap = (is_julian ? year % 4 == 0 : calendar == "all_leap") ? 1 : 0;
  if (day > days_before[month] - days_before[month - 1] + (month == 2 ? leap : 0)) return std::nullopt;
  const int within_year = days_before[month - 1] + (month > 2 ? leap : 0) + day - 1;
  return within_year + (is_julian ? (year - 1) * 365 + (year - 1) / 4 - julian_days_to_1970 : year * (365 + leap));
}

struct TimeScale {
  std::int64_t unit;
  /// Absent for a duration.
  std::optional<Nanoseconds> epoch;
};

std::optional<TimeScale> parse_scale(const CfTime& time) {
  constexpr std::size_t longest = 100;
  static const std::regex form(R"( *([a-z]+)(?: +since +(\d{1,4})-(\d\d?)-(\d\d?))"
                               R"((?:[t ] *(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d{0,9})0*)?)?)?)?)"
                               R"( *(?:z|utc|gmt|([+-])(\d\d?):?(\d\d)?)?)? *)");
  const std::string text = lower_case(time.units);
  std::smatch parts;
  if (text.size() > longest || !std::regex_match(text, parts, form)) return std::nullopt;
  const auto unit = length_of_unit(parts[1]);
  if (!unit) return std::nullopt;
  if (!parts[2].matched) return TimeScale{*unit};
  const auto number = [&](int part) { return parts[part].matched ? std::stoi(parts[part]) : 0; };
  const auto day = day_number(calendar_named(time.calendar), number(2), number(3), number(4));
  if (!day) return std::nullopt;
  const int zone = (parts[9] == "-" ? -1 : 1) * (number(10) * 60 + number(11));
  const Nanoseconds seconds = ((*day * 24 + number(5)) * 60 + number(6) - zone) * 60 + number(7);
  return TimeScale{*unit, seconds * second_length + std::stoi((parts[8].str() + "000000000").substr(0, 9))};
}

}  // namespace

std::optional<TimeMap> map_times(const CfTime& from, const CfTime& to) {
  const auto line_of = [](const CfTime& time) {
    const std::string name = calendar_named(time.calendar);
    return name == "proleptic_gregorian" ? "standard" : name;
  };
  const auto given = parse_scale(from);
  const auto wanted = parse_scale(to);
  if (!given || !wanted || given->epoch.has_value() != wanted->epoch.has_value() || line_of(from) != line_of(to))
    return std::nullopt;
  const Nanoseconds shift = given->epoch.value_or(0) - wanted->epoch.value_or(0);
  const std::int64_t units = std::gcd(given->unit, wanted->unit);
  const Nanoseconds common = std::gcd(units, static_cast<std::int64_t>(shift % units));
  const auto reduced = [&](Nanoseconds length) {
    const Nanoseconds whole = length / common;
    return static_cast<long double>(whole);
  };
  return TimeMap{reduced(given->unit), reduced(shift), reduced(wanted->unit)};
}

}  // namespace tstore::formats
