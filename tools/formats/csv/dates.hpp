// Dates and times as people and spreadsheets write them.
#pragma once

#include <tstore/formats.hpp>

namespace tstore::formats::csv {

/// From 1, by an English name or three of its letters at least. Otherwise 0.
[[nodiscard]] int month_named(std::string_view word);

/// Such as 2031-03-01T12:30:00.5+01:00, 2031/3/1, 1.3.2031, 3/1/31 2:30 PM, 1-Mar-2031 or March 1, 2031.
struct WrittenDate {
  /// Nothing for any other text.
  [[nodiscard]] static std::optional<WrittenDate> parse(std::string_view cell);

  /// Nothing if it is no date with its numbers in that order. One whose form settles the order ignores it.
  [[nodiscard]] std::optional<std::int64_t> day_number(DateOrder order) const;
  /// In UTC if it has a zone. Nothing if the unit, which is no coarser than its own, cannot hold it.
  [[nodiscard]] std::optional<std::int64_t> count_in(TimeUnit wanted, DateOrder order) const;

  std::array<int, 3> numbers{};
  /// If its form settles it.
  std::optional<DateOrder> own_order;
  bool prefers_day_first = false;
  bool names_month = false;
  bool has_short_year = false;
  /// Of the day, less the zone's offset.
  std::int64_t nanoseconds = 0;
  bool has_zone = false;
  /// The finest that it shows: days, seconds, or a fraction of those.
  TimeUnit unit = TimeUnit::days;
};

}  // namespace tstore::formats::csv
