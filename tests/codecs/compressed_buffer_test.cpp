// Compressing buffers.
#include <tstore/codec.hpp>

#include "tests/codecs/bounds.hpp"
#include "tests/codecs/chunks.hpp"

namespace tstore::test {
namespace {

TEST_CASE("a buffer of any size comes back from every codec with its type and length") {
  for (const std::size_t size : {0, 1, 1000, 1 << 17, (9 << 17) + 3}) {
    std::vector<double> wave(size);
    for (std::size_t i = 0; i < size; ++i) wave[i] = static_cast<double>(i % 1000) / 500 - 1;
    const Buffer buffer = Buffer::wrap(wave);
    for (const CodecInfo& codec : list_codecs()) {
      INFO(codec.name, " ", size);
      const CompressedBuffer compressed = compress(buffer, codec.name);
      CHECK(compressed.codec == codec.name);
      CHECK(std::cmp_equal(compressed.size, size));
      if (codec.name != "noop" && size >= 1000) CHECK(compressed.payload.size() < size * sizeof(double));
      const Buffer back = decompress(compressed);
      REQUIRE(back.dtype() == DType::float64);
      CHECK(std::ranges::equal(back.span<const double>(), wave, [&](double found, double wanted) {
        return codec.lossy ? is_near(found, wanted, error_bound(codec.name, wanted, 2)) : found == wanted;
      }));
    }
  }
}

TEST_CASE("a compressed buffer is a length and a payload for each MiB") {
  const Buffer buffer = Buffer::wrap(std::vector<std::uint16_t>{7, 1, 2, 7});
  const CompressedBuffer view = compress(buffer.view(1, 2), "NONE");
  CHECK(view.codec == "noop");
  CHECK((view.payload == bytes({4, 0, 0, 0, 1, 0, 2, 0})));
  CHECK(compress(buffer).codec == "zstd");

  const Buffer two =
      decompress({"zstd", DType::uint8, (1 << 20) + 1, bytes({3, 0, 0, 0, 0, 1, 5, 3, 0, 0, 0, 0, 1, 6})});
  CHECK(two.get<int>((1 << 20) - 1) == 5);
  CHECK(two.get<int>(1 << 20) == 6);
}

TEST_CASE("compressing refuses a wrong codec, type or value, and a closed buffer") {
  const Buffer integers = Buffer::allocate(DType::int32, 0);
  CHECK_THROWS_WITH_AS((void)compress(integers, "int8"), doctest::Contains("not int32"), InvalidType);
  CHECK_THROWS_WITH_AS((void)compress(integers, "lz4"), doctest::Contains("gzip"), InvalidArgument);
  CHECK_THROWS_WITH_AS((void)compress(Buffer::wrap(std::vector{7e4F}), "float16"), doctest::Contains("70000"),
                       InvalidArgument);
  integers.close();
  CHECK_THROWS_AS((void)compress(integers), InvalidArgument);
}

TEST_CASE("decompressing refuses members that do not agree, before it allocates") {
  const ByteVector payload = bytes({2, 0, 0, 0, 1, 2});
  CHECK(decompress({"noop", DType::uint8, 2, payload}).get<int>(1) == 2);
  for (const std::int64_t size : {0L, 1L, 3L, 1L << 60})
    CHECK_THROWS_AS((void)decompress({"noop", DType::uint8, size, payload}), Corrupt);
  CHECK_THROWS_AS((void)decompress({"noop", DType::uint8, -2, payload}), InvalidArgument);
  CHECK_THROWS_AS((void)decompress({"noop", DType::float64, 1L << 62, payload}), InvalidArgument);
  CHECK_THROWS_AS((void)decompress({"float16", DType::complex128, 1, payload}), InvalidType);
  CHECK_THROWS_AS((void)decompress({"noop", std::bit_cast<DType>(std::uint8_t{99}), 2, payload}), Unsupported);
  CHECK_THROWS_WITH_AS((void)decompress({"lz4", DType::uint8, 2, payload}), doctest::Contains("'lz4'"), Unsupported);
}

TEST_CASE("any change to a compressed buffer is Corrupt, not other values") {
  for (const CodecInfo& codec : list_codecs()) {
    const CompressedBuffer whole = compress(Buffer::wrap(std::vector{1.0F, -2.5F, 1e3F}), codec.name);
    for (std::size_t i = 0; i < whole.payload.size(); ++i) {
      CompressedBuffer damaged = whole;
      damaged.payload[i] ^= std::byte{4};
      CHECK_THROWS_AS((void)decompress(damaged), Corrupt);
    }
  }
  CompressedBuffer relabelled = compress(Buffer::wrap(std::vector{1.0F, 2.0F}), "int8");
  SUBCASE("its codec") { relabelled.codec = "uint8"; }
  SUBCASE("its type") { relabelled.dtype = DType::float64; }
  CHECK_THROWS_AS((void)decompress(relabelled), Corrupt);
}

}  // namespace
}  // namespace tstore::test
