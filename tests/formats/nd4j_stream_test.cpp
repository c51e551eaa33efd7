// Buffers in ND4J's stream format.
#include <cmath>
#include <numeric>
#include <sstream>

#include <tstore/nd4j.hpp>

#include "tests/formats/java_files.hpp"

namespace tstore::testing {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

std::string written(const View& elements, std::string_view codec = {}) {
  std::ostringstream stream;
  write_nd4j(stream, Buffer::wrap(elements), codec);
  return stream.str();
}

Buffer parsed(const std::string& bytes) {
  std::istringstream stream(bytes);
  return read_nd4j(stream);
}

std::string floats_under(std::string_view codec, const std::string& payload, std::int64_t count) {
  return nd4j_compressed(codec, payload, {4 * count, count, 1});
}

}  // namespace

TEST_CASE("a buffer is written big-endian, and a view writes only its own elements") {
  const Buffer buffer = Buffer::wrap(std::vector<std::int16_t>{1, 258, -2, 4});
  std::ostringstream stream;
  write_nd4j(stream, buffer.view(1, 2));
  CHECK(stream.str() == nd4j_buffer("SHORT", 2, "\x01\x02\xFF\xFE"));
  CHECK(written(buffer, "NoOp") == nd4j_compressed("NOOP", raw<std::int16_t>({1, 258, -2, 4}), {8, 4, 5}));
}

TEST_CASE("buffers of every type and size follow each other in one stream under the lossless codecs") {
  std::vector<std::int64_t> values(200'000);
  std::iota(values.begin(), values.end(), 0);
  std::vector<View> originals{View(values), View::allocate(DType::float32, {0})};
  for (const DType dtype : all_dtypes) {
    if (dtype < DType::float8_e4m3fn) originals.push_back(View(values).slice(0, {0, 99}).copy(dtype, Cast::saturate));
  }
  for (const char* codec : {"", "noop", "gzip"}) {
    std::stringstream stream;
    for (const View& original : originals) stream << written(original, codec);
    for (const View& original : originals) {
      const Buffer buffer = read_nd4j(stream);
      CHECK(buffer.dtype() == original.dtype());
      CHECK(buffer.to_vector<std::int64_t>() == original.to_vector<std::int64_t>());
    }
    CHECK(stream.peek() == EOF);
  }
}

TEST_CASE_FIXTURE(FilesFixture, "the gzip codec's payload is a gzip member that holds the plain stream") {
  const std::string bytes = written(std::vector<std::int32_t>{0, 1, 2}, "gzip");
  const std::string payload = bytes.substr(bytes.find("\x1F\x8B"));
  CHECK(bytes == nd4j_compressed("GZIP", payload, {12, 3, 4}));
  CHECK(gunzipped(file("payload", payload)) == nd4j_buffer("INT", 3, swapped(counting(3), 4)));
}

TEST_CASE("the lossy codecs truncate and clamp with no scale, and float16 overflows to infinity") {
  const std::vector<float> values{1, -3.7F, 200.9F, 1005, -70000, 2049};
  CHECK(written(values, "int8") == floats_under("INT8", raw<std::int8_t>({1, -3, 127, 127, -128, 127}), 6));
  CHECK(written(values, "unit8") == floats_under("UINT8", raw<std::uint8_t>({1, 0, 200, 255, 0, 255}), 6));
  CHECK(written(values, "int16") == floats_under("INT16", raw<std::int16_t>({1, -3, 200, 1005, -32768, 2049}), 6));
  CHECK(parsed(written(values, "float16")).to_vector<float>() ==
        std::vector<float>{1, -3.69921875F, 200.875F, 1005, -infinity, 2048});

  std::vector<double> many(100'000, 2.5);
  many.back() = -7.9;
  const Buffer buffer = parsed(written(many, "int8"));
  CHECK(buffer.dtype() == DType::float64);
  CHECK(buffer.get<double>(70'000) == 2);
  CHECK(buffer.get<double>(99'999) == -7);
}

TEST_CASE("ND4J's 8-bit float has a bias of 3 and rounds ties to even") {
  const std::vector<float> values{1, -2.5F, 5, 0.1F, 0.249F, 1.03125F, 1.09375F, 15.74F, 15.75F, -100, 1e-6F, NAN};
  const auto bits = raw<std::uint8_t>({0x30, 0xC4, 0x54, 0x06, 0x10, 0x30, 0x32, 0x6F, 0x70, 0xF0, 0x00, 0x7F});
  CHECK(written(values, "float8") == floats_under("FLOAT8", bits, 12));

  for (int byte = 0; byte < 256; ++byte) {
    const std::string stream = floats_under("FLOAT8", std::string(1, static_cast<char>(byte)), 1);
    const Buffer buffer = parsed(stream);
    const int exponent = byte >> 4 & 7;
    const double fraction = byte & 15;
    if (exponent == 7 && fraction != 0) {
      CHECK(std::isnan(buffer.get<float>(0)));
      continue;
    }
    const double size = exponent == 0 ? fraction / 64 : std::ldexp(1 + fraction / 16, exponent - 3);
    CHECK(buffer.get<double>(0) == (byte >= 128 ? -1 : 1) * (exponent == 7 ? HUGE_VAL : size));
    CHECK(written(buffer, "float8") == stream);
  }
}

TEST_CASE("a wrong codec or type writes nothing, and a failed stream is an error") {
  std::stringstream stream;
  const Buffer integers = Buffer::allocate(DType::int32, 3);
  check_fails<InvalidArgument>("its codecs are noop, gzip", [&] { write_nd4j(stream, integers, "zstd"); });
  check_fails<InvalidType>("not int32", [&] { write_nd4j(stream, integers, "int8"); });
  check_fails<InvalidType>("no type complex64", [&] { write_nd4j(stream, Buffer::allocate(DType::complex64, 1)); });
  CHECK(stream.str().empty());
  stream.setstate(std::ios::failbit);
  check_fails<IoError>("failed", [&] { write_nd4j(stream, integers); });
  check_fails<IoError>("failed", [&] { std::ignore = read_nd4j(stream); });
}

TEST_CASE("a stream that is cut short is Corrupt, whatever size it claims") {
  for (const char* codec : {"", "noop", "gzip", "float8"}) {
    const std::string bytes = written(std::vector<float>{1, 2, 3}, codec);
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      check_fails<Corrupt>("cut short", [&] { parsed(bytes.substr(0, size)); });
    }
  }
  check_fails<Corrupt>("cut short", [&] { parsed(nd4j_buffer("DOUBLE", std::int64_t{1} << 55, counting(200'000))); });
  check_fails<Unsupported>("LONG_SHAPE", [&] { parsed(nd4j_compressed("INT8", "1", {4, 1}, "LONG_SHAPE")); });
}

}  // namespace tstore::testing
