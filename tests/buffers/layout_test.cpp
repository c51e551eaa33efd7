// The built-in layouts, and those of the user's own.
#include <doctest/doctest.h>

#include <cmath>

#include <tstore/layout.hpp>

#include "tests/buffers/buffers.hpp"
#include "tests/support/simd_targets.hpp"

namespace tstore::testing {
namespace {

struct Point {
  int x;
  int y;
  int z;
  bool operator==(const Point&) const = default;
};

/// Keeps a point backwards, so that a plain copy of the bytes would be noticed.
Layout<Point, std::int32_t> point_layout(std::int64_t scale = 3) {
  const auto decode = [](std::span<const std::int32_t> stored, std::span<Point> points) {
    for (std::size_t i = 0; i < points.size(); ++i) points[i] = {stored[3 * i + 2], stored[3 * i + 1], stored[3 * i]};
  };
  const auto encode = [](std::span<const Point> points, std::span<std::int32_t> stored) {
    for (std::size_t i = 0; i < points.size(); ++i) {
      stored[3 * i] = points[i].z;
      stored[3 * i + 1] = points[i].y;
      stored[3 * i + 2] = points[i].x;
    }
  };
  return {scale, decode, encode};
}

TEST_CASE("every byte but 0 is true, and true is written as 1") {
  const Buffer bytes = Buffer::allocate(DType::int8, 256);
  for (int i = 0; i < 256; ++i) bytes.put(i, i - 128);
  const auto flags = bool_layout().apply_to(bytes);
  CHECK(flags.layout().scale() == 1);
  std::array<bool, 256> values{};
  flags.read(values);
  flags.write(values);
  Ints expected(256, 1);
  expected[128] = 0;
  CHECK(ints(bytes) == expected);
  flags.put(3, false);
  bytes.put(128, 64);
  CHECK(bytes.get<int>(3) == 0);
  CHECK(flags.get(128));
}

/// From the definition of the format. Infinity's pattern gives the power of two that it takes the place of.
double value_of(int bits, int fraction_bits, int bias) {
  const int exponent = bits >> fraction_bits;
  const int fraction = bits & ((1 << fraction_bits) - 1);
  return std::ldexp(fraction + (exponent == 0 ? 0 : 1 << fraction_bits), std::max(exponent, 1) - bias - fraction_bits);
}

template <class Stored>
void check_rounding(const Layout<float, Stored>& layout, int fraction_bits, int bias) {
  const int infinity = (2 * bias + 1) << fraction_bits;
  std::vector<float> exact;
  std::vector<float> values{std::numeric_limits<float>::max(), HUGE_VALF, -HUGE_VALF};
  Ints expected{infinity, infinity, infinity | 0x8000};
  for (int bits = 0; bits < infinity; ++bits) {
    const double low = value_of(bits, fraction_bits, bias);
    const auto tie = static_cast<float>((low + value_of(bits + 1, fraction_bits, bias)) / 2);
    exact.push_back(static_cast<float>(low));
    values.insert(values.end(), {exact.back(), std::nextafter(tie, 0.0F), tie, -tie, std::nextafter(tie, HUGE_VALF)});
    const int even = bits + bits % 2;
    expected.insert(expected.end(), {bits, bits, even, even | 0x8000, bits + 1});
  }
  for_each_simd_target([&] {
    const Buffer words = Buffer::allocate(DType::uint16, std::ssize(values));
    const auto floats = layout.apply_to(words);
    floats.write(values);
    CHECK(ints(words) == expected);

    words.set_data(counting(infinity));
    std::vector<float> decoded(infinity);
    floats.read(decoded);
    CHECK(decoded == exact);

    floats.write(std::array{std::bit_cast<float>(0x7f800001), std::bit_cast<float>(0x7fffffff), -0x1.fffffep127F});
    CHECK(std::isnan(floats.get(0)));
    CHECK(std::isnan(floats.get(1)));
    CHECK(floats.get(2) == -HUGE_VALF);
  });
}

TEST_CASE("float16 reads exactly, rounds to nearest even and overflows to infinity") {
  check_rounding(float16_layout(), 10, 15);
}

TEST_CASE("bfloat16 reads exactly, rounds to nearest even and overflows to infinity") {
  check_rounding(bfloat16_layout(), 7, 127);
}

TEST_CASE("a layout applies to its own type or to raw integers, and to nothing else") {
  const Buffer halves = Buffer::allocate(DType::float16, 1);
  float16_layout().apply_to(halves).put(0, 1.5F);
  CHECK(halves.get<double>(0) == 1.5);
  CHECK_THROWS_AS(std::ignore = bfloat16_layout().apply_to(halves), InvalidType);
  CHECK_THROWS_AS(std::ignore = float16_layout().apply_to(counting(1)), InvalidType);
  CHECK_THROWS_AS(std::ignore = point_layout().apply_to(Buffer::allocate(DType::float32, 3)), InvalidType);
  CHECK_THROWS_AS(std::ignore = point_layout(0).apply_to(counting(3)), InvalidArgument);
}

TEST_CASE("a layout with a scale of 3 counts and slices in whole values") {
  const Buffer buffer = counting(11);
  const auto points = point_layout().apply_to(buffer);
  CHECK(points.layout().scale() == 3);
  CHECK(points.size() == 3);
  CHECK(points.get(1) == Point{5, 4, 3});

  const auto last = points.slice(1, 2).slice(1, 1);
  CHECK(last.buffer().original_offset() == 6);
  CHECK_FALSE(buffer.dirty());
  last.put(0, {30, 20, 10});
  CHECK(buffer.dirty());
  CHECK(ints(buffer) == Ints{0, 1, 2, 3, 4, 5, 10, 20, 30, 9, 10});

  std::array<Point, 2> two{};
  CHECK_THROWS_AS(points.write(two, 2), InvalidIndex);
  CHECK_THROWS_AS(points.read(two, -1), InvalidIndex);
  CHECK_THROWS_AS(std::ignore = points.get(3), InvalidIndex);
  CHECK_THROWS_AS(std::ignore = points.slice(largest, 1), InvalidIndex);
  points.read(two, 1);
  CHECK(two == std::array{Point{5, 4, 3}, Point{30, 20, 10}});
}

TEST_CASE("an adapted buffer follows its buffer's size, flags and life") {
  const Buffer buffer = counting(3);
  const auto points = point_layout().apply_to(buffer);
  buffer.reallocate(6);
  points.put(1, {1, 2, 3});
  CHECK(buffer.get<int>(5) == 1);
  buffer.set_constant(true);
  CHECK_FALSE(points.writable());
  CHECK_THROWS_AS(points.put(0, {}), ReadOnly);
  buffer.destroy();
  CHECK_THROWS_AS(std::ignore = points.get(0), InvalidArgument);
}

TEST_CASE("values may lie in the memory that they are adapted from") {
  std::vector<Point> memory{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}};
  const View words({.data = memory.data(), .dtype = DType::int32, .shape = {9}, .writable = true});
  const auto points = point_layout().apply_to(Buffer::wrap(words));
  points.write(std::span(memory).first(2), 1);
  CHECK(memory == std::vector<Point>{{1, 2, 3}, {3, 2, 1}, {6, 5, 4}});
  points.read(std::span(memory).last(2));
  CHECK(memory == std::vector<Point>{{1, 2, 3}, {3, 2, 1}, {1, 2, 3}});
}

TEST_CASE("an encoder that throws changes nothing") {
  const auto encode = [](std::span<const int> values, std::span<std::int32_t> stored) {
    stored[0] = values[0];
    throw std::range_error("the second does not fit");
  };
  const Buffer buffer = counting(2);
  const Layout<int, std::int32_t> faulty(1, {}, encode);
  CHECK_THROWS_AS(faulty.apply_to(buffer).write(Ints{7, 8}), std::range_error);
  CHECK(ints(buffer) == Ints{0, 1});
  CHECK_FALSE(buffer.dirty());
}

/// Big-endian words over bytes.
Layout<std::uint16_t, std::uint8_t> word_layout() {
  const auto decode = [](auto bytes, auto words) {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = bytes[2 * i] << 8 | bytes[2 * i + 1];
  };
  const auto encode = [](auto words, auto bytes) {
    for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = words[i / 2] >> (i % 2 == 0 ? 8 : 0);
  };
  return {2, decode, encode};
}

using Pair = std::array<float, 2>;

Layout<Pair, float> swapped_pairs() {
  const auto decode = [](auto floats, auto pairs) {
    for (std::size_t i = 0; i < floats.size(); ++i) pairs[i / 2][1 - i % 2] = floats[i];
  };
  const auto encode = [](auto pairs, auto floats) {
    for (std::size_t i = 0; i < floats.size(); ++i) floats[i] = pairs[i / 2][1 - i % 2];
  };
  return {2, decode, encode};
}

TEST_CASE("a layout over a layout is live") {
  const Buffer bytes = Buffer::wrap(std::vector<std::uint8_t>{0x3C, 0, 0x40, 0, 0x42, 0, 0x44, 0, 9});
  const auto floats = float16_layout().apply_to(word_layout().apply_to(bytes));
  const auto pairs = swapped_pairs().apply_to(floats);
  CHECK(pairs.to_vector() == std::vector<Pair>{{2, 1}, {4, 3}});
  pairs.slice(1, 1).put(0, {-2, 0.5});
  bytes.put(0, 0xBC);
  CHECK(ints(bytes) == Ints{0xBC, 0, 0x40, 0, 0x38, 0, 0xC0, 0, 9});
  CHECK(swapped_pairs().apply_to(pairs).get(0) == Pair{-1, 2});

  CHECK_THROWS_AS(std::ignore = float16_layout().apply_to(floats), InvalidType);
  CHECK_THROWS_WITH_AS(std::ignore = (Layout<int, float>(3, {}, {}).apply_to(pairs)), doctest::Contains("split"),
                       InvalidArgument);
}

TEST_CASE("values convert to a View or a Buffer that refuses writes, and are set from a View") {
  const Buffer floats = Buffer::wrap(std::vector<float>{1, 2, 3, 4});
  const auto pairs = swapped_pairs().apply_to(floats);
  const View view = pairs;
  const Buffer buffer = pairs;
  CHECK(view.shape() == Shape{2, 2});
  CHECK(ints(buffer) == Ints{2, 1, 4, 3});
  CHECK_THROWS_AS(view.assign(0), ReadOnly);
  CHECK_THROWS_AS(buffer.fill(0), ReadOnly);
  pairs.set_data(Ints{5, 6}, 1);
  CHECK_THROWS_AS(pairs.set_data(Ints{7, 8, 9}), InvalidArgument);
  CHECK_THROWS_AS(pairs.set_data(std::vector{1e300, 0.0}), InvalidArgument);
  CHECK(ints(floats) == Ints{1, 2, 6, 5});
  floats.assign(pairs);
  CHECK(ints(floats) == Ints{2, 1, 5, 6});

  const std::vector<std::uint8_t> bytes{0xFF, 0};
  const auto flags = bool_layout().apply_to(Buffer::allocate(DType::uint8, 2));
  flags.set_data(View({.data = bytes.data(), .dtype = DType::boolean, .shape = {2}}));
  CHECK(ints(flags.buffer()) == Ints{1, 0});
  CHECK(flags.to_vector() == std::vector{true, false});
}

}  // namespace
}  // namespace tstore::testing
