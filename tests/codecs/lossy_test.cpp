// What the lossy codecs promise about values.
#include <tstore/view.hpp>

#include "tests/codecs/bounds.hpp"
#include "tests/codecs/chunks.hpp"
#include "tests/support/simd_targets.hpp"

namespace tstore::test {
namespace {

using Doubles = std::vector<double>;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double nan = std::numeric_limits<double>::quiet_NaN();

struct FloatType {
  DType dtype;
  /// Of the smallest subnormal, and of the first power of two that overflows.
  int least_exponent;
  int overflow_exponent;
};
constexpr std::array<FloatType, 6> float_types{{{DType::float64, -1074, 1024},
                                                {DType::float32, -149, 128},
                                                {DType::bfloat16, -133, 128},
                                                {DType::float16, -24, 16},
                                                {DType::float8_e5m2, -16, 16},
                                                {DType::float8_e4m3fn, -9, 9}}};

ByteVector packed(DType dtype, const Doubles& numbers) {
  const View elements = View(numbers).copy(dtype, Cast::saturate);
  return {elements.data(), elements.data() + elements.nbytes()};
}

Doubles unpacked(DType dtype, const ByteVector& elements) {
  const auto count = static_cast<std::int64_t>(elements.size() / item_size(dtype));
  return View(View::Memory{.data = elements.data(), .dtype = dtype, .shape = {count}}).to_vector<double>();
}

ByteVector through(std::string_view codec, DType dtype, const ByteVector& elements, const ByteVector& fill) {
  return decoded(codec, dtype, encoded(codec, dtype, elements, fill), elements.size(), fill);
}

void check_promises(std::string_view codec, DType dtype, const ByteVector& elements, const ByteVector& fill) {
  const ByteVector result = through(codec, dtype, elements, fill);
  const Doubles before = unpacked(dtype, elements);
  const Doubles after = unpacked(dtype, result);
  const auto is_fill = [&](const ByteVector& chunk, std::size_t i) {
    return std::memcmp(&chunk[i * fill.size()], fill.data(), fill.size()) == 0;
  };
  Spread spread;
  for (std::size_t i = 0; i < before.size(); ++i) {
    if (!is_fill(elements, i)) spread.add(before[i]);
  }
  const Doubles again = unpacked(dtype, through(codec, dtype, result, fill));
  for (std::size_t i = 0; i < before.size(); ++i) {
    const bool kept = is_fill(elements, i)
                          ? is_fill(result, i)
                          : is_near(after[i], before[i], error_bound(codec, before[i], spread.width()));
    if (kept && is_near(again[i], after[i], 0)) continue;
    FAIL(fmt::format("{} on {}: {} became {} and then {}, in a range of {}", codec, to_string(dtype), before[i],
                     after[i], again[i], spread.width()));
  }
}

/// Of any width, anywhere in the type's range, and often at its ends.
Doubles random_values(FloatType type, std::size_t count, double limit, std::mt19937_64& random) {
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  const auto fraction = [&] { return std::ldexp(static_cast<double>(random() >> 10), -53) - 1; };
  const int highest = std::min(type.overflow_exponent, std::ilogb(limit) + 1);
  const std::array exponents{between(type.least_exponent, highest), type.least_exponent + between(0, 30), highest};
  const int exponent = std::min(exponents[random() % 3], highest);
  const double centre = random() % 2 == 0 ? 0 : std::ldexp(random() % 2 == 0 ? fraction() : 1, exponent);
  const int narrowing = random() % 2 == 0 ? 0 : between(0, 56);
  const int variety = random() % 2 == 0 ? 0 : 24;
  const double sign = random() % 2 == 0 ? 1 : -1;
  Doubles numbers(count);
  for (double& number : numbers) {
    const double step = std::ldexp(fraction(), exponent - narrowing - between(0, variety));
    number = sign * std::clamp(std::min(centre, limit) + std::clamp(step, -limit, limit), -limit, limit);
  }
  return numbers;
}

TEST_CASE("lossy codecs keep their bounds, fill values, NaN and infinities, and change nothing the second time") {
  for_each_simd_target([] {
    auto random = seeded(1);
    for (const std::string_view codec : lossy_codecs) {
      for (const FloatType type : float_types) {
        const double limit = codec == "float16" ? 57344 : std::numeric_limits<double>::max();
        for (int round = 0; round < 300; ++round) {
          Doubles numbers = random_values(type, round == 0 ? 4200 : 1 + random() % 100, limit, random);
          const double fill = std::array{0.0, -9999.0, 1e30, nan, -infinity, numbers[0]}[random() % 6];
          for (const double special : {fill, nan, infinity, -infinity, -0.0}) {
            if (random() % 4 == 0) numbers[random() % numbers.size()] = special;
          }
          check_promises(codec, type.dtype, packed(type.dtype, numbers), packed(type.dtype, {fill}));
        }
      }
    }
  });
}

TEST_CASE("the ends of each type stay finite and within the bound") {
  for (const char* codec : {"float8", "int16", "int8", "uint8"}) {
    for (const FloatType type : float_types) {
      const double most = std::numeric_limits<double>::max();
      const double least = std::ldexp(1, type.least_exponent);
      for (const Doubles& numbers : std::vector<Doubles>{
               {-most, most}, {most}, {-most}, {least, most}, {least}, {-least, least}, {-0.0}, {0.0}, {nan}, {}})
        check_promises(codec, type.dtype, packed(type.dtype, numbers), packed(type.dtype, {0}));
    }
  }
}

TEST_CASE("a fill value that is a signalling NaN keeps its bits") {
  for (const char* codec : lossy_codecs) {
    check_promises(codec, DType::float8_e5m2, bytes({0x3C, 0x7D, 0x7F}), bytes({0x7D}));
    check_promises(codec, DType::float16, values<std::uint16_t>({0x3C00, 0xFC01}), values<std::uint16_t>({0xFC01}));
    check_promises(codec, DType::float32, values<std::uint32_t>({0x7F800001, 0xFFFFFFFF, 0x3F800000}),
                   values<std::uint32_t>({0x7F800001}));
  }
}

TEST_CASE("pixel values from 0 to 255 come through the 8-bit integer codecs exactly") {
  const ByteVector pixels = chunk_of<float>(256, [](std::size_t i) { return i; });
  for (const char* codec : {"int8", "uint8"}) CHECK((through(codec, DType::float32, pixels, values({0.0F})) == pixels));
}

TEST_CASE("float16 refuses what would round to infinity, unless it is the fill value") {
  const ByteVector fill = values({1e20});
  CHECK((through("float16", DType::float64, values({65519.99, 1e20}), fill) == values({65504.0, 1e20})));
  CHECK_THROWS_WITH_AS(encoded("float16", DType::float64, values({1.0, -65520.0}), fill),
                       doctest::Contains("cannot hold -65520"), InvalidArgument);
}

TEST_CASE("lossy codecs refuse every type that is not a real float") {
  for (const char* codec : lossy_codecs) {
    for (const DType dtype : {DType::boolean, DType::uint8, DType::int64, DType::complex64, DType::complex128})
      CHECK_THROWS_WITH_AS(find_codec(codec)->check_type(dtype), doctest::Contains("floating-point"), InvalidType);
  }
}

// clang-format off
void check_payload(const char* codec, const Doubles& numbers, const ByteVector& payload, const Doubles& rounded) {
  for_each_simd_target([&] {
    for (const DType dtype : {DType::float32, DType::float64}) {
      INFO(std::string(codec), " ", to_string(dtype));
      CHECK((encoded(codec, dtype, packed(dtype, numbers)) == payload));
      CHECK((decoded(codec, dtype, payload, numbers.size() * item_size(dtype)) == packed(dtype, rounded)));
    }
  });
}

TEST_CASE("lossy payloads are written and read as documented") {
  check_payload("uint8", {1, 2.5, 0, 100.3},
                bytes({1,  0xFF, 0xFF,  2, 0, 0, 0, 0, 0, 0, 0,  0x00, 0x03, 0xFF, 0xC7}), {1, 2.5, 0, 100.5});
  check_payload("int8", {1, 2.5, 0, 100.3},
                bytes({1,  0xFF, 0xFF,  2, 0, 0, 0, 0, 0, 0, 0,  0x80, 0x83, 0x7F, 0x47}), {1, 2.5, 0, 100.5});
  check_payload("int16", {-1, 1, nan, infinity, -infinity, 0},
                bytes({4,  0xF2, 0xFF,  0x00, 0xC0, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF, 0xFF,
                       0x00, 0x80,  0x00, 0x00,  0xFE, 0x7F,  0xFD, 0x7F,  0xFC, 0x7F,  0xFF, 0x7F}),
                {-1, 1, nan, infinity, -infinity, 0});
  check_payload("float8", {1000, 1001, 1013, 1000.1, 0, nan, infinity, -infinity},
                bytes({4,  0xFB, 0xFF,  0x00, 0x7D, 0, 0, 0, 0, 0, 0,  0x00, 0x60, 0x7D, 0x45, 0xFF, 0x7F, 0x7E, 0xFE}),
                {1000, 1001, 1013, 1000.1015625, 0, nan, infinity, -infinity});
  check_payload("float16", {1, -2.5, 0.1, 0, -0.0, nan, -infinity},
                values<std::uint16_t>({0x3C00, 0xC100, 0x2E66, 0xFFFF, 0x8000, 0x7E00, 0xFC00}),
                {1, -2.5, 0.0999755859375, 0, -0.0, nan, -infinity});
}

TEST_CASE("a header from a later version is Unsupported, and an impossible scale is Corrupt") {
  CHECK_THROWS_WITH_AS(decoded("int8", DType::float32, bytes({2,  0, 0,  0, 0, 0, 0, 0, 0, 0, 0,  0}), 4),
                       doctest::Contains("reserves 2"), Unsupported);
  CHECK_THROWS_AS(decoded("float8", DType::float32, bytes({1,  0, 0,  0, 0, 0, 0, 0, 0, 0, 0,  0}), 4), Unsupported);
  CHECK_THROWS_AS(decoded("int8", DType::float32, bytes({1,  0, 1,  0, 0, 0, 0, 0, 0, 0, 0,  0}), 4), Corrupt);
}
// clang-format on

TEST_CASE("a lossy payload of the wrong length is Corrupt, and any other bytes decode or are refused") {
  auto random = seeded(2);
  for (const char* codec : lossy_codecs) {
    for (const FloatType type : float_types) {
      const ByteVector elements = packed(type.dtype, Doubles(70, 1.5));
      ByteVector payload = encoded(codec, type.dtype, elements);
      int accepted = 0;
      for (int round = 0; round < 200; ++round) {
        ByteVector junk = noise(payload.size(), random);
        // Most rounds get past the header's checks.
        if (round % 8 != 0) junk[0] = std::byte{4};
        if (round % 4 != 0) store_at(&junk[1], static_cast<std::int16_t>(static_cast<int>(random() % 600) - 300));
        try {
          decoded(codec, type.dtype, junk, elements.size());
          ++accepted;
        } catch (const Error& error) {
          CHECK(std::string_view(error.what()).starts_with("the payload"));
        }
      }
      CHECK(accepted > 50);
      for (std::size_t size = 0; size < payload.size(); ++size)
        CHECK_THROWS_AS(decoded(codec, type.dtype, {payload.data(), payload.data() + size}, elements.size()), Corrupt);
      payload.emplace_back();
      CHECK_THROWS_AS(decoded(codec, type.dtype, payload, elements.size()), Corrupt);
    }
  }
}

}  // namespace
}  // namespace tstore::test
