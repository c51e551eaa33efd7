// Packed planes on every instruction set, and decoding a part of a chunk.
#include "buffers/codecs/packed_plane.hpp"
#include "buffers/codecs/run_plane.hpp"
#include "tests/codecs/chunks.hpp"
#include "tests/support/simd_targets.hpp"

namespace tstore::test {
namespace {

using namespace kernels;

/// Bit by bit, as docs/format-payload.md has it.
ByteVector model_pack(const ByteVector& values, BitField field) {
  ByteVector packed(values.size() / 8 * field.width);
  for (std::size_t i = 0; i < values.size(); ++i) {
    for (int bit = 0; bit < field.width; ++bit) {
      const std::size_t place = i % 256 / 32 * field.width + bit;
      const std::byte set = values[i] >> (field.shift + bit) & std::byte{1};
      packed[(i / 256 * field.width + place / 8) * 32 + i % 32] |= set << (place % 8);
    }
  }
  return packed;
}

TEST_CASE("every field of a byte packs as the model does, and comes back") {
  for_each_simd_target([] {
    auto random = seeded(1);
    const ByteVector values = noise(3 * pack_group, random);
    for (int width = 1; width <= 7; ++width) {
      for (int shift = 0; width + shift <= 8; ++shift) {
        INFO(width, " bits from bit ", shift);
        const auto mask = static_cast<std::byte>(((1 << width) - 1) << shift);
        ByteVector packed(packed_size(3, width));
        pack_bits(values.data(), 3, {width, shift}, packed.data());
        CHECK((packed == model_pack(values, {width, shift})));

        ByteVector found = noise(values.size(), random);
        unpack_bits(packed.data(), 3, width, found.data());
        CHECK(
            (found == chunk_of<std::byte>(values.size(), [&](std::size_t i) { return (values[i] & mask) >> shift; })));
        found = chunk_of<std::byte>(values.size(), [&](std::size_t i) { return values[i] & ~mask; });
        add_bits(packed.data(), 3, {width, shift}, found.data());
        CHECK((found == values));
      }
    }
  });
}

/// Any plan must give the plane back, however badly it suits it.
PackingPlan random_plan(const ByteVector& plane, std::mt19937_64& random) {
  PackingPlan plan{.plain = {static_cast<int>(random() % 7), random() % 2 == 0}, .tiers = 1 + random() % max_tiers};
  for (int& width : plan.widths) width = 1 + static_cast<int>(random() % max_code_width);
  for (std::byte& symbol : plan.symbols) symbol = plane[random() % plane.size()] & plan.plain.symbol_mask();
  return plan;
}

std::optional<ByteVector> packed_by(const PackingPlan& plan, ByteVector plane, std::size_t room) {
  plane.resize(plane.size() + plane_slack);
  ByteVector packed(room);
  const auto size = pack_plane(MutableBytes(plane).first(plane.size() - plane_slack), plan, packed);
  return size ? std::optional(ByteVector(packed.data(), packed.data() + *size)) : std::nullopt;
}

bool unpacks_to(const ByteVector& packed, const ByteVector& plane, std::size_t first, std::size_t end) {
  ByteVector found(plane.size() + plane_slack, std::byte{0xA5});
  WireReader in(packed, "the plane");
  unpack_plane(in, MutableBytes(found).first(plane.size()), first, end);
  return in.rest().empty() && std::equal(plane.data() + first, plane.data() + end, found.data() + first);
}

TEST_CASE("any plan packs to the same bytes on every instruction set, and any part of the plane comes back") {
  auto random = seeded(2);
  for (int round = 0; round < 200; ++round) {
    const std::size_t size = 1 + random() % (round % 2 == 0 ? 600 : 5000);
    const ByteVector plane = bell_curve(size, static_cast<double>(1 << (round % 7)) / 2, random);
    const PackingPlan plan = random_plan(plane, random);
    const ByteVector packed = packed_by(plan, plane, 4 * size + 2000).value();
    CHECK(!packed_by(plan, plane, packed.size() - 1));
    for_each_simd_target([&] {
      CHECK((packed_by(plan, plane, packed.size()) == packed));
      CHECK(unpacks_to(packed, plane, 0, size));
      const std::size_t first = random() % size;
      CHECK(unpacks_to(packed, plane, first, first + random() % (size - first + 1)));
    });
  }
}

TEST_CASE("a plan of one symbol refuses a plane with a single other one") {
  auto random = seeded(3);
  ByteVector plane = chunk_of<std::uint8_t>(1000, [&](std::size_t) { return 0x50 + random() % 8; });
  const PackingPlan plan{.plain = {3}, .symbols = {std::byte{0x50}}};
  CHECK(unpacks_to(packed_by(plan, plane, 1000).value(), plane, 0, 1000));
  plane.back() = std::byte{0x58};
  CHECK(!packed_by(plan, plane, 1000));
}

TEST_CASE("runs of any length come back, and never take more than their room") {
  auto random = seeded(9);
  for (int round = 0; round < 200; ++round) {
    ByteVector plane;
    for (int step = 0; step <= round % 5; ++step) {
      std::ranges::copy(noise(random() % (1 << random() % 18), random), std::back_inserter(plane));
      plane.insert(plane.end(), 1 + random() % (1 << random() % 18), std::byte{7});
    }
    ByteVector runs(plane.size() + 100);
    const std::size_t size = encode_runs(plane, runs).value();
    ByteVector found(plane.size());
    decode_runs(Bytes(runs).first(size), found);
    CHECK((found == plane));
    CHECK(!encode_runs(plane, MutableBytes(runs).first(size - 1)));
  }
}

TEST_CASE("the needed part of a chunk is right under every filter and method, also across blocks") {
  auto random = seeded(4);
  const auto codec = find_codec("zstd");
  const auto check_parts = [&](DType dtype, const ByteVector& elements) {
    const ByteVector payload = RoundTrip(dtype, "zstd", 37).payload(elements);
    const std::size_t size = item_size(dtype);
    for (int round = 0; round < 10; ++round) {
      const std::size_t first = random() % (elements.size() / size) * size;
      const std::size_t length = std::min(size << (random() % 18), elements.size() - first);
      ByteVector found(elements.size());
      codec->decode_part({dtype}, payload, found, Bytes(found).subspan(first, length));
      CHECK(std::memcmp(&found[first], &elements[first], length) == 0);
    }
  };
  for (const DType dtype : one_dtype_per_layout) {
    for (const Texture texture : all_textures) check_parts(dtype, textured(texture, dtype, 5000, random));
  }
  check_parts(DType::int64, bell_curve((1 << 20) + (1 << 18), 20, random));
}

}  // namespace
}  // namespace tstore::test
