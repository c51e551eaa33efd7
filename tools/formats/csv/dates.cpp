#include "tools/formats/csv/dates.hpp"

#include <chrono>

#include "tools/formats/csv/cells.hpp"

namespace tstore::formats::csv {
namespace {

constexpr std::int64_t second = 1'000'000'000;

class DateScanner {
 public:
  explicit DateScanner(std::string_view text) : rest_(text) {}

  bool read_day(WrittenDate& date) {
    std::array<std::string_view, 3> parts;
    std::array<std::string_view, 2> marks;
    for (std::size_t i = 0; i < parts.size(); ++i) {
      parts[i] = take_while(is_digit);
      if (parts[i].empty() && i < 2) parts[i] = take_while(is_letter);
      if (parts[i].empty()) return false;
      if (i < marks.size())
        marks[i] = take_while([](char c) { return std::string_view("-/., ").find(c) != std::string_view::npos; });
      date.numbers[i] = is_letter(parts[i][0]) ? month_named(parts[i]) : parts[i].size() <= 4 ? number(parts[i]) : 0;
    }
    const bool has_name = is_letter(parts[0][0]) || is_letter(parts[1][0]);
    if (!has_name &&
        (marks[0] != marks[1] || (marks[0] != "-" && marks[0] != "/" && marks[0] != ".") || parts[1].size() > 2))
      return false;
    if (parts[0].size() == 4 && is_digit(parts[0][0])) {
      date.own_order = DateOrder::ymd;
      return parts[2].size() <= 2;
    }
    date.has_short_year = parts[2].size() == 2;
    // Versions, such as 1.2.10, are not padded.
    if (date.has_short_year && marks[0] == "." && !has_name && (parts[0].size() != 2 || parts[1].size() != 2))
      return false;
    if (is_letter(parts[0][0])) date.own_order = DateOrder::mdy;
    if (is_letter(parts[1][0]) && !date.has_short_year) date.own_order = DateOrder::dmy;
    date.prefers_day_first = marks[0] == ".";
    date.names_month = has_name;
    return !(is_letter(parts[0][0]) && is_letter(parts[1][0])) && (date.has_short_year || parts[2].size() == 4);
  }

  bool read_time(WrittenDate& date) {
    if (rest_.empty()) return true;
    if (!take("T") && !take(", ") && !take(" ")) return false;
    int hour = field(1);
    const int minute = take(":") ? field(2) : -1;
    const int seconds = take(":") ? field(2) : 0;
    const std::string_view fraction = take(".") || take(",") ? take_while(is_digit) : "";
    if (fraction.size() > 9) return false;
    const bool is_spaced = take(" ") || take("\u202F");
    if (const std::string_view word = rest_.substr(0, 2); is_any_word(word, {"am", "pm"})) {
      hour = hour < 1 || hour > 12 ? -1 : hour % 12 + (is_word(word, "pm") ? 12 : 0);
      rest_.remove_prefix(2);
      take(" ");
    } else if (is_spaced && rest_.empty()) {
      return false;
    }
    if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || seconds < 0 || seconds > 59) return false;
    date.unit = static_cast<TimeUnit>(static_cast<std::size_t>(TimeUnit::seconds) + (fraction.size() + 2) / 3);
    date.nanoseconds =
        ((hour * 60 + minute) * 60 + seconds) * second + number(std::string(fraction).append(9 - fraction.size(), '0'));
    return read_zone(date);
  }

 private:
  static bool is_digit(char c) { return c >= '0' && c <= '9'; }
  static bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
  static int number(std::string_view digits) {
    int value = 0;
    return parse_plain(digits, value) ? value : -1;
  }

  bool read_zone(WrittenDate& date) {
    date.has_zone = !rest_.empty();
    if (rest_.empty() || rest_ == "Z" || rest_ == "UTC" || rest_ == "GMT") return true;
    const bool is_ahead = take("+");
    if (!is_ahead && !take("-")) return false;
    const int hours = field(2);
    const int minutes = take(":") || !rest_.empty() ? field(2) : 0;
    date.nanoseconds += (hours * 60 + minutes) * (is_ahead ? -60 : 60) * second;
    return rest_.empty() && hours >= 0 && hours < 24 && minutes >= 0 && minutes < 60;
  }

  /// Of up to two digits. -1 if there are too few.
  int field(std::size_t least_digits) {
    const auto size = static_cast<std::size_t>(std::ranges::find_if_not(rest_.substr(0, 2), is_digit) - rest_.begin());
    const int value = size < least_digits ? -1 : number(rest_.substr(0, size));
    rest_.remove_prefix(size);
    return value;
  }

  bool take(std::string_view start) {
    if (!rest_.starts_with(start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string_view take_while(bool (*test)(char)) {
    const std::string_view taken(rest_.begin(), std::ranges::find_if_not(rest_, test));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

}  // namespace

int month_named(std::string_view word) {
  constexpr auto months =
      std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july", "august",
                                       "september", "october", "november", "december"});
  const auto* found =
      std::ranges::find_if(months, [&](std::string_view month) { return is_word(word, month.substr(0, word.size())); });
  return word.size() < 3 || found == months.end() ? 0 : static_cast<int>(found - months.begin()) + 1;
}

std::optional<WrittenDate> WrittenDate::parse(std::string_view cell) {
  constexpr std::size_t shortest = 6;
  constexpr std::size_t longest = 48;
  if (cell.size() < shortest || cell.size() > longest) return std::nullopt;
  DateScanner scanner(cell);
  WrittenDate date;
  if (!scanner.read_day(date) || !scanner.read_time(date)) return std::nullopt;
  const auto is_valid = [&](DateOrder order) { return date.day_number(order).has_value(); };
  return std::ranges::any_of(std::array{DateOrder::dmy, DateOrder::mdy, DateOrder::ymd}, is_valid) ? std::optional(date)
                                                                                                   : std::nullopt;
}

std::optional<std::int64_t> WrittenDate::day_number(DateOrder order) const {
  order = own_order.value_or(names_month && order == DateOrder::mdy ? DateOrder::dmy : order);
  if (order == DateOrder::ymd && !own_order && !has_short_year) return std::nullopt;
  auto [year, month, day] = numbers;
  if (order != DateOrder::ymd) std::swap(year, day);
  if (order == DateOrder::mdy) std::swap(month, day);
  if (has_short_year) year += year < 69 ? 2000 : 1900;
  const std::chrono::year_month_day date = std::chrono::year(year) / std::min(month, 99) / std::min(day, 99);
  return date.ok() ? std::optional(std::chrono::sys_days(date).time_since_epoch().count()) : std::nullopt;
}

std::optional<std::int64_t> WrittenDate::count_in(TimeUnit wanted, DateOrder order) const {
  const auto day = day_number(order);
  if (!day || wanted == TimeUnit::days) return day;
  std::int64_t per_unit = 1;
  for (int finer = static_cast<int>(wanted); finer < static_cast<int>(TimeUnit::nanoseconds); ++finer) per_unit *= 1000;
  std::int64_t count = 0;
  if (__builtin_mul_overflow(*day, 86'400 * second / per_unit, &count) ||
      __builtin_add_overflow(count, nanoseconds / per_unit, &count))
    return std::nullopt;
  return count;
}

}  // namespace tstore::formats::csv
