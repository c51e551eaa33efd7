// Dates and durations: their text, and their conversions.
#include <doctest/doctest.h>

#include <tstore/error.hpp>
#include <tstore/time.hpp>
#include <tstore/view.hpp>

namespace tstore {
namespace {

std::int64_t converted(std::int64_t count, DType from, DType to, Cast cast = Cast::checked) {
  return View(count).copy(from).copy(to, cast).item<std::int64_t>();
}

TEST_CASE("a time is written to its unit, and read back") {
  using enum TimeUnit;
  const std::vector<std::tuple<std::int64_t, DType, std::string>> cases{
      {61, datetime64(years), "2031"},
      {-1, datetime64(months), "1969-12"},
      {11'016, datetime64(days), "2000-02-29"},
      {-1, datetime64(seconds), "1969-12-31T23:59:59"},
      {INT64_MAX, datetime64(nanoseconds), "2262-04-11T23:47:16.854775807"},
      {90, timedelta64(seconds), "90 s"},
      {not_a_time, datetime64(days), "NaT"}};
  for (const auto& [count, dtype, text] : cases) {
    CHECK(format_time(count, dtype) == text);
    CHECK(parse_time(text, dtype) == count);
  }
  for (const char* text : {"2031-02-29", "2031-13-01", "2031-03-01T12:00", "soon", ""})
    CHECK(!parse_time(text, datetime64(days)));
  CHECK(!parse_time("2263-01-01", datetime64(nanoseconds)));
}

TEST_CASE("a time changes its unit only where nothing is lost") {
  using enum TimeUnit;
  CHECK(converted(2, datetime64(months), datetime64(days)) == 59);
  CHECK(converted(-86'400, datetime64(seconds), datetime64(days)) == -1);
  CHECK(converted(not_a_time, datetime64(years), datetime64(nanoseconds)) == not_a_time);
  CHECK(converted(-1, datetime64(seconds), datetime64(days), Cast::saturate) == -1);
  CHECK_THROWS_AS(converted(1, datetime64(seconds), datetime64(days)), InvalidArgument);
  CHECK_THROWS_AS(converted(300, datetime64(years), datetime64(nanoseconds)), InvalidArgument);
  CHECK_THROWS_AS(converted(1, timedelta64(months), timedelta64(days)), InvalidType);
  CHECK_THROWS_AS(converted(1, datetime64(days), timedelta64(days)), InvalidType);
  CHECK_THROWS_AS(converted(1, datetime64(days), DType::float64), InvalidType);
}

}  // namespace
}  // namespace tstore
