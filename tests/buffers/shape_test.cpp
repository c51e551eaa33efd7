// Shapes and slices.
#include <doctest/doctest.h>

#include <tstore/error.hpp>
#include <tstore/shape.hpp>

namespace tstore {
namespace {

std::string positions(const Slice& slice, std::int64_t extent) {
  const auto [start, step, count] = slice.on_axis(extent);
  return to_string(Shape{start, step, count});
}

TEST_CASE("a slice selects what Python's does") {
  CHECK(positions({}, 10) == "(0, 1, 10)");
  CHECK(positions({1, 8, 3}, 10) == "(1, 3, 3)");
  CHECK(positions({-3, 99}, 10) == "(7, 1, 3)");
  CHECK(positions({-99, -8}, 10) == "(0, 1, 2)");
  CHECK(positions({.step = -1}, 10) == "(9, -1, 10)");
  CHECK(positions({99, -99, -4}, 10) == "(9, -4, 3)");
  CHECK(positions({5, 0, -5}, 10) == "(5, 1, 1)");
  CHECK(positions({5, -1, -1}, 10) == "(0, 1, 0)");
  CHECK(positions({5, 5}, 10) == "(0, 1, 0)");
  CHECK(positions({.step = -1}, 0) == "(0, 1, 0)");
  CHECK_THROWS_AS(positions({.step = 0}, 10), InvalidArgument);
}

TEST_CASE("a slice does not overflow at the limits of its numbers") {
  CHECK(positions({INT64_MIN, INT64_MAX, INT64_MAX}, 10) == "(0, 1, 1)");
  CHECK(positions({INT64_MAX, INT64_MIN, INT64_MIN}, 10) == "(9, 1, 1)");
  CHECK(Slice{INT64_MAX, INT64_MIN, -1}.on_axis(INT64_MAX).count == INT64_MAX);
  CHECK(Slice{INT64_MIN, INT64_MAX, 2}.on_axis(INT64_MAX).count == std::int64_t{1} << 62);
}

TEST_CASE("sizes are checked, even those of an empty shape") {
  constexpr std::int64_t huge = std::int64_t{1} << 31;
  CHECK(element_count({}) == 1);
  CHECK(byte_count({3, 4}, 2) == 24);
  CHECK(element_count({huge, 0, huge}) == 0);
  CHECK_THROWS_AS((void)byte_count({huge, 0, huge}, 2), InvalidArgument);
  CHECK_THROWS_AS((void)element_count({0, -1}), InvalidArgument);
  CHECK_THROWS_AS((void)c_strides({huge, huge, huge}, 1), InvalidArgument);
  CHECK_THROWS_AS((void)Shape::filled(max_rank + 1, 1), InvalidArgument);
}

TEST_CASE("packed strides print as Python's tuples") {
  CHECK(to_string(c_strides({}, 4)) == "()");
  CHECK(to_string(c_strides({3}, 4)) == "(4,)");
  CHECK(to_string(c_strides({2, 3, 5}, 4)) == "(60, 20, 4)");
}

}  // namespace
}  // namespace tstore
