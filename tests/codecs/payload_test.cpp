// The stored bytes: payloads written out from docs/format-payload.md, and damaged ones.
#include "tests/codecs/chunks.hpp"

namespace tstore::test {
namespace {

void check_reads_as(DType dtype, const ByteVector& payload, const ByteVector& elements) {
  CHECK((decoded("zstd", dtype, payload, elements.size()) == elements));
}

// clang-format off
TEST_CASE("raw and constant planes are written and read as documented") {
  const ByteVector elements = values<std::uint16_t>({0x0709, 0x0701, 0x07F0});
  const ByteVector payload = bytes({0,  0, 0x09, 0x01, 0xF0,  1, 0x07});
  check_reads_as(DType::uint16, payload, elements);
  CHECK((RoundTrip(DType::uint16).payload(elements) == payload));
  CHECK((RoundTrip(DType::uint16, "noop").payload(elements) == elements));
}

TEST_CASE("differences are zigzag numbers that start from the base and wrap") {
  check_reads_as(DType::uint16, bytes({1, 1, 0, 0, 0, 0xE8, 0x03,  0, 0, 4, 1,  1, 0}),
                 values<std::uint16_t>({1000, 1002, 1001}));
  check_reads_as(DType::uint8, bytes({1, 1, 0, 0, 0, 254,  0, 2, 4, 255}), bytes({255, 1, 129}));
}

TEST_CASE("differences reach back by their lag, and in the first row by one") {
  check_reads_as(DType::uint8, bytes({1, 3, 0, 0, 0, 10,  0, 0, 20, 20, 2, 1, 4, 0}), bytes({10, 20, 30, 11, 19, 32, 11}));
  CHECK_THROWS_AS(decoded("zstd", DType::uint8, bytes({1, 0, 0, 0, 0, 10,  0, 0}), 1), Corrupt);
}

TEST_CASE("differences in rows take each row's start from the start of the row before") {
  check_reads_as(DType::uint8, bytes({2, 3, 0, 0, 0, 10,  0, 0, 20, 20, 2, 20, 1, 3}), bytes({10, 20, 30, 11, 21, 20, 9}));
}

TEST_CASE("a plane of runs is steps of some bytes and a run") {
  check_reads_as(DType::uint8, bytes({0,  4, 12, 0, 0, 0,  2, 0, 7, 8, 3, 0, 9,  0, 0, 1, 0, 5}), bytes({7, 8, 9, 9, 9, 5}));
  for (const std::size_t size : {2, 4})
    CHECK_THROWS_AS(decoded("zstd", DType::uint8, bytes({0,  4, 5, 0, 0, 0,  0, 0, 3, 0, 9}), size), Corrupt);
}

TEST_CASE("a packed plane is plain bits, tiers of codes, and the rest") {
  const auto padded = [](std::initializer_list<std::uint8_t> start, std::size_t size) {
    ByteVector field = bytes(start);
    field.resize(size);
    return field;
  };
  const auto joined = [](std::initializer_list<ByteVector> parts) {
    ByteVector whole;
    for (const ByteVector& part : parts) whole.insert(whole.end(), part.begin(), part.end());
    return whole;
  };
  // Bytes 32 and 33 are the second row: they share their columns with bytes 0 and 1.
  const ByteVector payload = joined({bytes({0,  3, 1, 1}), padded({0b01, 0b10, 0, 1}, 32), padded({0, 1}, 32), bytes({2}),
                                     bytes({1, 0x10}), padded({0b10, 0b01, 1, 1}, 32), bytes({4, 0, 0, 0}),
                                     bytes({2, 0x20, 0x30, 0x40}), padded({2, 3, 0, 1}, 64), bytes({1, 0, 0, 0}),
                                     bytes({0x7E})});
  ByteVector expected(34, std::byte{0x10});
  std::ranges::copy(bytes({0x11, 0xC0, 0x7E, 0x21}), expected.begin());
  std::ranges::copy(bytes({0x30, 0x11}), expected.begin() + 32);
  check_reads_as(DType::uint8, payload, expected);

  // With no tiers, one symbol serves for all. Row 2 of a 3-bit field straddles two bytes of its column.
  ByteVector bits(96);
  bits[0] = std::byte{0b11'010'001};
  bits[32] = std::byte{1};
  expected.assign(65, std::byte{0x40});
  expected[0] = std::byte{0x41};
  expected[32] = std::byte{0x42};
  expected[64] = std::byte{0x47};
  check_reads_as(DType::uint8, joined({bytes({0,  3, 3, 0}), bits, bytes({0, 0x40})}), expected);
}

TEST_CASE("the parts of a complex number have differences of their own") {
  check_reads_as(DType::complex64,
                 bytes({1, 1, 0, 0, 0, 0xFF, 0xFF, 0xFF, 0xFF, 50, 0, 0, 0,
                        1, 2,  1, 0,  1, 0,  1, 0,  1, 5,  1, 0,  1, 0,  1, 0}),
                 values<std::uint32_t>({0, 47, 1, 44}));
}

TEST_CASE("a zstd plane is a length and one frame of exactly the plane") {
  // The frame declares 5 bytes, and has one run-length block of five 9s.
  const ByteVector payload = bytes({0,  2, 10, 0, 0, 0,  0x28, 0xB5, 0x2F, 0xFD, 0x20, 5, 0x2B, 0, 0, 9});
  check_reads_as(DType::uint8, payload, bytes({9, 9, 9, 9, 9}));
  CHECK_THROWS_AS(decoded("zstd", DType::uint8, payload, 4), Corrupt);
  CHECK_THROWS_AS(decoded("zstd", DType::uint8, payload, 6), Corrupt);

  const ByteVector two_frames = bytes({0,  2, 20, 0, 0, 0,  0x28, 0xB5, 0x2F, 0xFD, 0x20, 5, 0x2B, 0, 0, 9,
                                                            0x28, 0xB5, 0x2F, 0xFD, 0x20, 5, 0x2B, 0, 0, 9});
  CHECK_THROWS_AS(decoded("zstd", DType::uint8, two_frames, 10), Corrupt);
}

TEST_CASE("each MiB of elements is a block of its own") {
  check_reads_as(DType::uint16, bytes({0,  1, 3,  1, 0,    0,  1, 4,  1, 0}),
                 chunk_of<std::uint16_t>((1 << 19) + 2, [](std::size_t i) { return i < (1 << 19) ? 3 : 4; }));
}

TEST_CASE("a gzip payload is one member of exactly the elements, and any damage to its content shows") {
  // From Python's gzip module.
  const ByteVector member = bytes({0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 2, 3,  0x7B, 0xC1, 0xFC, 0x8A, 0xF9, 0x25, 0x33, 0x00,
                                   0x86, 0x44, 0x44, 0xA1,  6, 0, 0, 0});
  CHECK((decoded("gzip", DType::uint16, member, 6) == values<std::uint16_t>({1000, 1002, 1001})));
  CHECK_THROWS_AS(decoded("gzip", DType::uint16, member, 4), Corrupt);
  CHECK_THROWS_AS(decoded("gzip", DType::uint16, member, 8), Corrupt);
  for (std::size_t at = 0; at < member.size(); ++at) {
    CHECK_THROWS_AS(decoded("gzip", DType::uint16, {member.data(), member.data() + at}, 6), Corrupt);
    ByteVector damaged = member;
    damaged[at] ^= std::byte{1};
    if (at >= 10) CHECK_THROWS_AS(decoded("gzip", DType::uint16, damaged, 6), Corrupt);
  }
  ByteVector longer = member;
  longer.emplace_back();
  CHECK_THROWS_AS(decoded("gzip", DType::uint16, longer, 6), Corrupt);
}
// clang-format on

TEST_CASE("a filter or method from a later version is Unsupported, and named") {
  CHECK_THROWS_WITH_AS(decoded("zstd", DType::uint8, bytes({3, 1, 0}), 1), doctest::Contains("filter 3"), Unsupported);
  CHECK_THROWS_WITH_AS(decoded("zstd", DType::uint8, bytes({0, 5, 0}), 1), doctest::Contains("method 5"), Unsupported);
}

/// Calls check(dtype, payload, elements) with payloads of every kind.
template <class Check>
void for_each_payload(const Check& check) {
  auto random = seeded(1);
  for (const DType dtype : {DType::uint8, DType::float32, DType::complex128}) {
    for (const Texture texture : all_textures) {
      const ByteVector elements = textured(texture, dtype, dtype == DType::complex128 ? 101 : 601, random);
      check(dtype, RoundTrip(dtype).payload(elements), elements);
    }
  }
  // A raw plane of noise, and a plane of plain bits under a skewed symbol, which packs in several tiers.
  constexpr std::size_t count = 16000;
  std::geometric_distribution<int> symbol;
  const ByteVector packable =
      chunk_of<std::uint16_t>(count, [&](std::size_t) { return 2048 * symbol(random) + random() % 2048; });
  const ByteVector packed = RoundTrip(DType::uint16).payload(packable);
  REQUIRE(packed[2 + count] == std::byte{3});
  check(DType::uint16, packed, packable);
}

TEST_CASE("a payload that is cut short anywhere, or runs on, is Corrupt") {
  for_each_payload([](DType dtype, ByteVector payload, const ByteVector& elements) {
    for (std::size_t size = 0; size < payload.size(); ++size)
      CHECK_THROWS_AS(decoded("zstd", dtype, {payload.data(), payload.data() + size}, elements.size()), Corrupt);
    payload.emplace_back();
    CHECK_THROWS_AS(decoded("zstd", dtype, payload, elements.size()), Corrupt);
  });
  CHECK_THROWS_AS(decoded("noop", DType::uint8, bytes({1, 2}), 3), Corrupt);
  CHECK_THROWS_AS(decoded("noop", DType::uint8, bytes({1, 2}), 1), Corrupt);
}

TEST_CASE("flipped bits give an error or some output, and do not spoil the next decode") {
  auto random = seeded(2);
  int corrupt = 0;
  int unsupported = 0;
  for_each_payload([&](DType dtype, const ByteVector& payload, const ByteVector& elements) {
    for (int round = 0; round < 500; ++round) {
      ByteVector damaged = payload;
      for (int i = 0; i <= round % 3; ++i) damaged[random() % damaged.size()] ^= std::byte{1} << (random() % 8);
      try {
        decoded("zstd", dtype, damaged, elements.size());
      } catch (const Corrupt&) {
        ++corrupt;
      } catch (const Unsupported&) {
        ++unsupported;
      }
    }
    check_reads_as(dtype, payload, elements);
  });
  CHECK(corrupt > 0);
  CHECK(unsupported > 0);
}

}  // namespace
}  // namespace tstore::test
