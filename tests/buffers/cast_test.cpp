// Conversions between all types, on every SIMD target, against arithmetic on long double.
#include <cmath>
#include <limits>
#include <random>

#include "buffers/view/copy.hpp"
#include "tests/buffers/reference.hpp"
#include "tests/support/simd_targets.hpp"

namespace tstore {
namespace {

using reference::Buffer;
using reference::Real;
using reference::Value;

constexpr Real infinity = std::numeric_limits<Real>::infinity();
constexpr std::array small_floats{DType::float16,     DType::bfloat16,        DType::float8_e4m3fn,
                                  DType::float8_e5m2, DType::float8_e4m3fnuz, DType::float8_e5m2fnuz};

/// Converts between unaligned copies, and requires the bytes around the output to stay as they were.
Buffer convert(const Buffer& input, DType from, DType to, Cast cast) {
  const auto count = static_cast<std::int64_t>(input.size() / item_size(from));
  constexpr std::byte guard{0xa5};
  Buffer source(1 + input.size());
  std::ranges::copy(input, source.begin() + 1);
  Buffer output(count * item_size(to) + 2, guard);
  const std::array axes{
      CopyAxis{count, static_cast<std::int64_t>(item_size(from)), static_cast<std::int64_t>(item_size(to))}};
  BlockCopy({{from}, {to}, cast}, axes).run(source.data() + 1, output.data() + 1);
  REQUIRE((output.front() == guard && output.back() == guard));
  return {output.begin() + 1, output.end() - 1};
}

void require_same_values(const Buffer& input, DType from, const Buffer& actual, const Buffer& expected, DType to) {
  const std::size_t size = item_size(to);
  for (std::size_t at = 0; at < expected.size(); at += size) {
    if (std::memcmp(&actual[at], &expected[at], size) == 0) continue;
    const Value got = reference::read(to, &actual[at]);
    const Value wanted = reference::read(to, &expected[at]);
    // Only a NaN has several patterns, and a bool that was copied.
    if (reference::same(got, wanted) && (got != wanted || from == to)) continue;
    FAIL(reference::read(from, &input[at / size * item_size(from)]), " became ", got, " instead of ", wanted);
  }
}

/// Returns whether every value fits.
bool check_conversion(const Buffer& input, DType from, DType to) {
  INFO(to_string(from), " to ", to_string(to));
  const auto size = static_cast<std::ptrdiff_t>(item_size(from));
  Buffer expected;
  Buffer fitting;
  std::vector<const std::byte*> misfits;
  for (const std::byte* element = input.data(); element != input.data() + input.size(); element += size) {
    const auto [saturated, fits] = reference::cast(reference::read(from, element), to);
    reference::append(expected, to, saturated);
    if (fits) fitting.insert(fitting.end(), element, element + size);
    if (!fits) misfits.push_back(element);
  }
  for_each_simd_target([&] {
    require_same_values(input, from, convert(input, from, to, Cast::saturate), expected, to);
    REQUIRE_NOTHROW(convert(fitting, from, to, Cast::checked));
    // Each misfit sits alone among ones, in every lane by turns. Throwing is slow, so long lists are sampled.
    constexpr std::size_t length = 131;
    for (std::size_t i = 0; i < misfits.size(); i += 1 + misfits.size() / 40) {
      Buffer one;
      while (one.size() < length * size) reference::append(one, from, 1);
      std::copy_n(misfits[i], size, &one[i * 37 % length * size]);
      INFO(reference::read(from, misfits[i]));
      REQUIRE_THROWS_AS(convert(one, from, to, Cast::checked), InvalidArgument);
    }
  });
  return misfits.empty();
}

Buffer every_pattern(DType dtype) {
  Buffer patterns;
  const DType integer = item_size(dtype) == 1 ? DType::uint8 : DType::uint16;
  for (int bits = 0; bits < 1 << (8 * item_size(dtype)); ++bits) reference::append(patterns, integer, bits);
  return patterns;
}

/// Appends the nearest value that the type has, and the patterns on either side of it.
void append_with_neighbours(Buffer& buffer, DType dtype, Real value) {
  const std::size_t size = item_size(dtype);
  reference::append(buffer, dtype, reference::cast(value, dtype).saturated);
  std::uint64_t bits = 0;
  std::memcpy(&bits, &buffer[buffer.size() - size], size);
  for (const std::uint64_t neighbour : {bits - 1, bits + 1}) {
    const Bytes bytes = std::as_bytes(std::span(&neighbour, 1)).first(size);
    buffer.insert(buffer.end(), bytes.begin(), bytes.end());
  }
}

/// The limits of every type, values that tempt a second rounding, and random patterns.
Buffer hard_values(DType dtype) {
  if (item_size(dtype) == 1) return every_pattern(dtype);
  Buffer values;
  if (kind_of(dtype) == DTypeKind::complex) {
    const DType part = dtype == DType::complex64 ? DType::float32 : DType::float64;
    const Buffer parts = hard_values(part);
    for (std::size_t at = 0; at < parts.size(); at += item_size(part)) {
      const Real value = reference::read(part, &parts[at]).real();
      reference::append(values, dtype, {value, 0});
      reference::append(values, dtype, {at % 3 == 0 ? 0.0L : 1.0L, value});
    }
    return values;
  }
  std::vector<Real> edges{
      0, 0.5, 1, 1.5, 240, 248, 448, 464, 57344, 61440, 65504, 65520, 0x1.ffp127, 0x1.ffffffp127, infinity};
  for (const int bits : {7, 8, 15, 16, 24, 31, 32, 53, 63, 64}) {
    edges.insert(edges.end(), {std::ldexp(1.0L, bits) - 1, std::ldexp(1.0L, bits)});
  }
  for (const Real scale : {0x1p30L, 0x1p54L, 0x1p62L, 0x1p63L}) {
    for (const Real half : {0x1p-8L, 0x1p-24L, 0x1p-53L}) {
      edges.insert(edges.end(), {scale * (1 + half), scale * (1 + 3 * half)});
    }
  }
  for (const Real edge : edges) {
    append_with_neighbours(values, dtype, edge);
    append_with_neighbours(values, dtype, -edge);
  }
  std::mt19937 random(static_cast<unsigned>(dtype));  // NOLINT(bugprone-random-generator-seed)
  for (std::size_t i = 0; i < 101 * item_size(dtype); ++i) values.push_back(static_cast<std::byte>(random()));
  return values;
}

TEST_CASE("every pair of types saturates and refuses as the rules say") {
  for (const DType from : all_dtypes) {
    const Buffer values = hard_values(from);
    for (const DType to : all_dtypes) {
      INFO(to_string(from), " to ", to_string(to));
      CHECK(always_fits(from, to) == check_conversion(values, from, to));
    }
  }
}

TEST_CASE("every pattern of a small float widens exactly") {
  for (const DType dtype : small_floats) CHECK(check_conversion(every_pattern(dtype), dtype, DType::float32));
}

TEST_CASE("small floats round to even at every boundary between two of their values") {
  for (const DType dtype : small_floats) {
    const Buffer patterns = every_pattern(dtype);
    const std::size_t size = item_size(dtype);
    for (const DType from : {DType::float32, DType::float64}) {
      Buffer values;
      for (std::size_t at = 0; at + size < patterns.size(); at += size) {
        const Real low = reference::read(dtype, &patterns[at]).real();
        const Real high = reference::read(dtype, &patterns[at + size]).real();
        reference::append(values, from, low);
        if (std::isfinite(low + high)) append_with_neighbours(values, from, (low + high) / 2);
      }
      check_conversion(values, from, dtype);
    }
  }
}

TEST_CASE("a SmallFloat rounds once, and overflows to infinity or NaN") {
  CHECK(Float16(1.0).bits == 0x3c00);
  CHECK(Float16(1 + 0x1p-11).bits == 0x3c00);
  CHECK(Float16(1 + 0x1p-11 + 0x1p-50).bits == 0x3c01);
  CHECK(Float16(-65519.99).bits == 0xfbff);
  CHECK(Float16(-65520).bits == 0xfc00);
  CHECK(BFloat16(1e300).bits == 0x7f80);
  CHECK(Float8E5M2(1e6).bits == 0x7c);
  CHECK(Float8E4M3FN(464).bits == 0x7e);
  CHECK(Float8E4M3FN(465).bits == 0x7f);
  CHECK(std::isnan(static_cast<float>(Float8E4M3FN(HUGE_VAL))));
  CHECK(static_cast<float>(Float16(0x1p-24)) == 0x1p-24F);
  CHECK(static_cast<float>(BFloat16(-3.140625)) == -3.140625F);
}

TEST_CASE("a refused cast names the first value that does not fit") {
  const auto message = [](const View& source, DType dtype) -> std::string {
    try {
      check_cast(source, dtype);
    } catch (const InvalidArgument& error) {
      return error.what();
    }
    return "";
  };
  CHECK(message(std::vector{1, 300, -4}, DType::uint8) ==
        "uint8 cannot hold the int32 value 300; ask for a cast, which would saturate it");
  CHECK(message(0.1F, DType::int64).find("value 0.1;") != std::string::npos);
  CHECK(message(UINT64_MAX, DType::int64).find("value 18446744073709551615;") != std::string::npos);
  CHECK(message(std::complex(1.0, -2.0), DType::float64).find("value (1-2j);") != std::string::npos);
  CHECK(message(std::vector{0, 255}, DType::uint8).empty());
}

}  // namespace
}  // namespace tstore
