// Names and round trips.
#include <thread>

#include <tstore/codec.hpp>

#include "tests/codecs/chunks.hpp"

namespace tstore::test {
namespace {

TEST_CASE("codecs are found by name in any letter case") {
  CHECK(find_codec("ZStd")->name() == "zstd");
  CHECK(find_codec("ZSTD:22")->name() == "zstd:22");
  CHECK(find_codec("zstd:-5")->name() == "zstd:-5");
  CHECK(find_codec("None")->name() == "noop");
  CHECK(parse_codec("Unit8").name == "uint8");
  CHECK(parse_codec("FLOAT8").lossy);
  CHECK(!parse_codec("GZip").lossy);
}

TEST_CASE("the built-in codecs are listed, and keep their numbers") {
  std::string listed;
  for (const CodecInfo& codec : list_codecs()) {
    if (!codec.custom)
      listed +=
          fmt::format("{}={}{} ", codec.name, static_cast<int>(find_codec(codec.name)->id()), codec.lossy ? "~" : "");
  }
  CHECK(listed == "zstd=1 gzip=2 noop=0 float16=3~ float8=4~ int16=5~ int8=6~ uint8=7~ ");
  CHECK(static_cast<int>(find_codec("zstd:3")->id()) == 1);
}

TEST_CASE("an unknown name or a bad level is refused, with the choices") {
  for (const char* name : {"", "lz4", "zstd5", " zstd", "noop:1"})
    CHECK_THROWS_WITH_AS(
        (void)find_codec(name),
        doctest::Contains("use zstd:<level>, zstd, gzip, noop, float16 (lossy), float8 (lossy), int16"),
        InvalidArgument);
  for (const char* name : {"zstd:", "zstd:0", "zstd:23", "zstd:-131073", "zstd:3x", "zstd:1.5", "zstd:4294967297"})
    CHECK_THROWS_WITH_AS((void)find_codec(name), doctest::Contains("use 1 to 22"), InvalidArgument);
}

TEST_CASE("every type comes back bit for bit, at any length and whatever the encoder saw before") {
  auto random = seeded(1);
  for (const char* codec : {"noop", "gzip", "zstd", "zstd:-3", "zstd:4"}) {
    for (const DType dtype : all_dtypes) {
      RoundTrip trip(dtype, codec);
      for (const std::size_t count : {0, 1, 2, 5, 31, 32, 33, 76, 77, 78, 511, 513, 4099}) {
        INFO(std::string(codec), " ", to_string(dtype), " ", count);
        for (const Texture texture : all_textures) trip.payload(textured(texture, dtype, count, random));
      }
    }
  }
}

TEST_CASE("a payload has nothing in it of what its memory, or the thread's, held before") {
  auto random = seeded(3);
  for (const CodecInfo& info : list_codecs()) {
    const auto codec = find_codec(info.name);
    for (const DType dtype : one_dtype_per_layout) {
      if (info.lossy && dtype != DType::bfloat16 && dtype != DType::float32) continue;
      for (const std::size_t count : {1, 33, 77, 513, 4099}) {
        for (const Texture texture : all_textures) {
          ByteVector elements = textured(texture, dtype, count, random);
          // Keeps floats small enough for float16.
          for (std::size_t i = 1; info.lossy && i < elements.size(); i += 2) elements[i] &= std::byte{0xBF};
          const ByteVector first = encoded(info.name, dtype, elements);
          encoded("zstd", dtype, textured(Texture::few_values, dtype, 5000, random));
          ByteVector room = noise(codec->max_payload({dtype}, elements.size()), random);
          room.resize(codec->encoder({dtype})->encode(elements, room));
          INFO(info.name, " ", to_string(dtype), " ", count);
          CHECK((room == first));
        }
      }
    }
  }
}

TEST_CASE("chunks of several blocks come back, however little is in the last") {
  auto random = seeded(2);
  for (const DType dtype : one_dtype_per_layout) {
    const std::size_t per_block = (1 << 20) / item_size(dtype);
    ByteVector chunk = textured(Texture::ramp, dtype, per_block, random);
    RoundTrip trip(dtype);
    trip.payload(chunk);
    const ByteVector more = textured(Texture::noise, dtype, per_block + 1, random);
    chunk.insert(chunk.end(), more.begin(), more.end());
    CHECK(trip.ratio(chunk) > 1.5);
  }
}

TEST_CASE("an encoder may move between threads, and threads may share a codec") {
  auto random = seeded(3);
  const ByteVector chunk = textured(Texture::few_values, DType::int32, 5000, random);
  RoundTrip trip(DType::int32);
  const ByteVector payload = trip.payload(chunk);
  std::thread([&] { CHECK((trip.payload(chunk) == payload)); }).join();

  const auto codec = find_codec("zstd");
  const auto decode_often = [&] {
    ByteVector elements(chunk.size());
    for (int i = 0; i < 200; ++i) {
      codec->decode({.dtype = DType::int32}, payload, elements);
      CHECK((elements == chunk));
    }
  };
  const std::jthread other(decode_often);
  decode_often();
}

TEST_CASE("a destructor may use a codec after its thread's working memory is freed") {
  struct LastWords {
    ~LastWords() { RoundTrip(DType::int32).payload(chunk); }
    ByteVector chunk;
  };
  std::thread([] {
    auto random = seeded(4);
    thread_local const LastWords last{textured(Texture::few_values, DType::int32, 5000, random)};
    RoundTrip(DType::int32).payload(last.chunk);
  }).join();
}

}  // namespace
}  // namespace tstore::test
