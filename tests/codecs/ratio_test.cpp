// The encoder's choices, seen in the ratio. Each bound lies between what the data's entropy allows and what the wrong
// choice would give.
#include <numbers>

#include "tests/codecs/chunks.hpp"

namespace tstore::test {
namespace {

constexpr std::size_t count = 16384;

/// 4 bits of news in each 32, which only differences reveal.
ByteVector random_walk(std::mt19937_64& random) {
  return chunk_of<std::uint32_t>(count,
                                 [&, at = std::uint64_t{1} << 30](std::size_t) mutable { return at += random() % 16; });
}

/// Noise that starts over every `period` elements, which only matches reveal.
ByteVector periodic(std::size_t period, std::mt19937_64& random) {
  const ByteVector row = noise(4 * period, random);
  return chunk_of<std::uint8_t>(4 * count, [&](std::size_t at) { return row[at % row.size()]; });
}

TEST_CASE("noise grows by a byte for the filter and one for each plane") {
  auto random = seeded(1);
  CHECK(RoundTrip(DType::float32).payload(noise(4 * count, random)).size() == 4 * count + 5);
}

TEST_CASE("the ratio holds on the first chunk after the data changes character") {
  auto random = seeded(2);
  RoundTrip trip(DType::uint32);
  const auto after_noise = [&](const ByteVector& chunk) {
    trip.payload(noise(4 * count, random));
    return trip.ratio(chunk);
  };
  CHECK(after_noise(random_walk(random)) > 7.5);
  CHECK(after_noise(textured(Texture::few_values, DType::uint32, count, random)) > 2.1);
  for (const std::size_t period : {3, 61, 64, 122, 768, 1000, 4096}) {
    INFO("period ", period);
    CHECK(after_noise(periodic(period, random)) > 0.8 * count / static_cast<double>(period + 40));
  }
}

TEST_CASE("short matches are found by a trial: at once if the entropy moves, and otherwise within 32 chunks") {
  auto random = seeded(3);
  const auto letters = [&](std::size_t size) {
    return chunk_of<std::uint8_t>(size, [&](std::size_t) { return random() % 64; });
  };
  // Words of 12 letters of 6 bits. Two letters in between keep any 16 from repeating.
  const ByteVector words = letters(32 * 12);
  ByteVector text = letters(14 * 2000);
  for (std::size_t at = 0; at < text.size(); at += 14) std::memcpy(&text[at], &words[random() % 32 * 12], 12);

  RoundTrip trip(DType::uint8);
  trip.payload(noise(text.size(), random));
  CHECK(trip.ratio(text) > 2);

  RoundTrip settled(DType::uint8);
  for (int i = 0; i < 32; ++i) settled.payload(i == 0 ? letters(text.size()) : text);
  CHECK(settled.ratio(text) > 2);
}

TEST_CASE("one noisy column does not hide the rest of the rows, whatever their length") {
  auto random = seeded(4);
  for (const std::size_t columns : {8, 16, 32, 61, 64, 128}) {
    INFO(columns, " columns");
    const auto element = [&](std::size_t i) { return i % columns == 0 ? random() : random() % 4; };
    CHECK(RoundTrip(DType::uint32).ratio(chunk_of<std::uint32_t>(count, element)) > 3);
  }
}

TEST_CASE("an edge chunk costs little more than the elements inside the shape") {
  auto random = seeded(5);
  RoundTrip trip(DType::float32);
  const auto edge = [&](auto is_inside) {
    trip.payload(noise(4 * count, random));
    return trip.ratio(
        chunk_of<std::uint32_t>(count, [&](std::size_t i) { return is_inside(i) ? random() : 0x7FC00000; }));
  };
  CHECK(edge([](std::size_t i) { return i < count / 2; }) > 1.9);
  CHECK(edge([](std::size_t i) { return i % 64 < 16; }) > 3.4);
  CHECK(edge([](std::size_t i) { return i == 12345; }) > 300);
}

TEST_CASE("long runs take differences if they form a staircase, and not if they are labels") {
  auto random = seeded(8);
  const auto filter_of = [](auto element) {
    return static_cast<int>(RoundTrip(DType::uint16).payload(chunk_of<std::uint16_t>(count, element)).front());
  };
  const ByteVector labels = noise(count, random);
  CHECK(filter_of([](std::size_t i) { return i / 25; }) == 1);
  CHECK(filter_of([&](std::size_t i) { return i / 25 % 2 * static_cast<std::size_t>(labels[i / 50]); }) == 0);
}

TEST_CASE("rows that resemble each other take differences across rows") {
  auto random = seeded(9);
  for (const std::size_t length : {3, 50, 192}) {
    ByteVector rows = noise(4 * count, random);
    for (std::size_t at = length; at < rows.size(); ++at)
      rows[at] = static_cast<std::byte>(static_cast<std::size_t>(rows[at - length]) + random() % 4);
    CHECK(RoundTrip(DType::uint8, "zstd", length).ratio(rows) > 3.4);
  }
}

TEST_CASE("part of what differences save goes on packing, unless a level is asked for") {
  auto random = seeded(11);
  ByteVector rows = noise(4 * count, random);
  const ByteVector steps = bell_curve(rows.size(), 1.5, random);
  for (std::size_t at = 192; at < rows.size(); ++at)
    rows[at] = static_cast<std::byte>(static_cast<int>(rows[at - 192]) + static_cast<int>(steps[at]) - 100);
  const ByteVector fast = RoundTrip(DType::uint8, "zstd", 192).payload(rows);
  const ByteVector small = RoundTrip(DType::uint8, "zstd:1", 192).payload(rows);
  constexpr std::size_t method = 6;
  CHECK(fast[method] == std::byte{3});
  CHECK(small[method] == std::byte{2});
  CHECK(static_cast<double>(fast.size()) < 1.2 * static_cast<double>(small.size()));
}

TEST_CASE("bell curves of any width are stored within 8% of their entropy, and wide ones are packed") {
  auto random = seeded(10);
  for (const double deviation : {0.8, 1.5, 3.0, 6.0, 12.0, 17.0, 24.0}) {
    INFO("deviation ", deviation);
    const ByteVector payload = RoundTrip(DType::uint8).payload(bell_curve(4 * count, deviation, random));
    const double entropy = std::log2(2 * std::numbers::pi * std::numbers::e * (deviation * deviation + 1.0 / 12)) / 2;
    CHECK(8 * static_cast<double>(payload.size()) / (4 * count) < 1.08 * entropy);
    if (deviation > 10) CHECK(payload[1] == std::byte{3});
  }
}

TEST_CASE("complex numbers whose parts drift far apart compress as two smooth series") {
  auto random = seeded(6);
  std::array<std::uint64_t, 2> parts{random(), random()};
  const auto part = [&](std::size_t i) { return parts[i % 2] += random() % 16; };
  CHECK(RoundTrip(DType::complex64).ratio(chunk_of<std::uint32_t>(count, part)) > 7.5);
  CHECK(RoundTrip(DType::complex128).ratio(chunk_of<std::uint64_t>(count, part)) > 15);
}

TEST_CASE("a higher level is smaller where there are matches to find, and no larger where there are none") {
  auto random = seeded(7);
  const ByteVector phrases = noise(2000, random);
  ByteVector text(4 * count);
  for (std::size_t at = 0; at < text.size(); at += 4) std::memcpy(&text[at], &phrases[random() % 500 * 4], 4);
  CHECK(RoundTrip(DType::uint8, "zstd:19").ratio(text) > 1.1 * RoundTrip(DType::uint8, "zstd:1").ratio(text));

  const ByteVector skewed = chunk_of<std::uint8_t>(count, [&](std::size_t) { return std::countr_zero(random()); });
  CHECK(RoundTrip(DType::uint8, "zstd:5").ratio(skewed) >= RoundTrip(DType::uint8).ratio(skewed));
}

}  // namespace
}  // namespace tstore::test
