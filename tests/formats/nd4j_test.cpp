// ND4J's array files and DL4J's model archives.
#include <random>

#include "tests/formats/java_files.hpp"
#include "tools/formats/base/format.hpp"

namespace tstore::testing {
namespace {

using formats::DamagedFile;

constexpr std::int64_t int_flags = 131072;

std::string counting_buffer(std::int64_t count, std::string_view mode = mixed) {
  return nd4j_buffer("INT", count, swapped(counting(count), 4), mode);
}

std::string gzip_counting_buffer(std::int64_t count) {
  return nd4j_compressed("GZIP", gzipped(counting_buffer(count)), {4 * count, count, 4});
}

std::string two_by_three() { return nd4j_shape({2, 2, 3, 3, 1, int_flags, 1, 99}); }

/// The number in the data buffer of each element, in C order.
Integers positions(const Integers& shape, const Integers& strides, std::int64_t offset) {
  Integers all{offset};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Integers finer;
    for (const std::int64_t start : all) {
      for (std::int64_t i = 0; i < shape[axis]; ++i) finer.push_back(start + i * strides[axis]);
    }
    all = std::move(finer);
  }
  return all;
}

}  // namespace

TEST_CASE_FIXTURE(FilesFixture, "an ND4J array imports under every allocation mode") {
  for (const char* mode : {"DIRECT", "HEAP", "JAVACPP", "LONG_SHAPE", "MIXED_DATA_TYPES"}) {
    const Tensor x = imported(nd4j_shape({2, 2, 3, 1, 2, 0, 1, 102}, mode) + counting_buffer(6, mode));
    CHECK(x.dtype() == DType::int32);
    CHECK(x.shape() == Shape{2, 3});
    CHECK(values_of(x) == Integers{0, 2, 4, 1, 3, 5});
    CHECK(x.attrs() == Attributes{{"nd4j.order", R"("f")"}});
  }
}

TEST_CASE_FIXTURE(FilesFixture, "stored strides place the elements, in plain, gzipped and zipped arrays") {
  std::mt19937 random(4);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 60; ++round) {
    const std::size_t rank = 1 + random() % 4;
    Integers shape(rank);
    Integers strides(rank);
    Integers axes;
    while (axes.size() < rank) axes.push_back(std::ssize(axes));
    std::ranges::shuffle(axes, random);
    const bool is_dense = round % 2 == 0;
    std::int64_t count = 1;
    std::int64_t offset = 0;
    for (const std::int64_t axis : axes) {
      shape[axis] = 1 + static_cast<std::int64_t>(random() % (rank <= 2 ? 200 : 12));
      if (!is_dense) count *= 1 + static_cast<std::int64_t>(random() % 2);
      const bool is_reversed = !is_dense && random() % 3 == 0;
      strides[axis] = is_reversed ? -count : count;
      if (is_reversed) offset += (shape[axis] - 1) * count;
      count *= shape[axis];
    }
    Integers entries{std::ssize(shape)};
    for (const Integers& part : {shape, strides, {offset, -1, 99}})
      entries.insert(entries.end(), part.begin(), part.end());
    const std::string header = nd4j_shape(entries, "LONG_SHAPE");
    const std::string plain = header + counting_buffer(count);
    INFO("shape ", to_string(Shape(shape)), ", strides ", to_string(Shape(strides)));
    for (const std::string& bytes :
         {plain, header + gzip_counting_buffer(count), zipped({{"coefficients.bin", plain}})}) {
      CHECK(values_of(imported(bytes)) == positions(shape, strides, offset));
    }
  }
}

TEST_CASE_FIXTURE(FilesFixture, "a reader gives any box of an array in place, and restarts a compressed one") {
  const std::string header = nd4j_shape({2, 300, 2000, 1, 300, int_flags, 1, 102});
  const auto open = [&](const std::string& data) { return formats::nd4j_format().open(file("a", header + data), {}); };
  CHECK(open(counting_buffer(600'000))->read(0, {{7, 5}, {2, 1900}}).to_vector<std::int64_t>() ==
        positions({2, 1900}, {1, 300}, 1507));

  const auto reader = open(gzip_counting_buffer(600'000));
  CHECK(reader->contents().members[0].sweep.sequential);
  CHECK(reader->contents().members[0].sweep.fortran_order);
  for (const std::int64_t column : {0, 1000, 0, 1000}) {
    CHECK(reader->read(0, {{0, column}, {300, 1000}}).to_vector<std::int64_t>() ==
          positions({300, 1000}, {1, 300}, 300 * column));
  }
}

TEST_CASE_FIXTURE(FilesFixture, "an ND4J array of more than one window comes back byte for byte in Fortran order") {
  const std::int64_t count = 2100 * 4100;
  const std::string bytes = nd4j_shape({2, 2100, 4100, 1, 2100, int_flags, 1, 102}) + counting_buffer(count);
  for (const std::string& input : {bytes, zipped({{"coefficients.bin", bytes}}, false)}) {
    CHECK(imported(input).read({2099, 4000}).item<std::int64_t>() == 2099 + 4000 * 2100);
    export_file(store, folder / "out.bin", {.force = true});
    CHECK((read_file(folder / "out.bin") == bytes));
  }
}

TEST_CASE_FIXTURE(FilesFixture, "export to ND4J writes the current header") {
  const auto exported = [&](const View& data) {
    store.create("x", {.data = data, .overwrite = true});
    export_file(store, folder / "out.nd4j", {.force = true});
    return read_file(folder / "out.nd4j");
  };
  const View six(std::vector<std::int32_t>{0, 1, 2, 3, 4, 5});
  CHECK(exported(six.reshape({2, 3})) == two_by_three() + counting_buffer(6));
  CHECK(exported(six.reshape({1, 6})) == nd4j_shape({2, 1, 6, 1, 1, int_flags, 1, 99}) + counting_buffer(6));
  CHECK(exported(3.25) == nd4j_shape({0, 16384, 1, 99}) + nd4j_buffer("DOUBLE", 1, big_endian<double>({3.25})));
  CHECK(exported(View(View::Memory{.data = "\0\7", .dtype = DType::boolean, .shape = {2}})) ==
        nd4j_shape({1, 2, 1, 524288, 1, 99}) + nd4j_buffer("BOOL", 2, raw<char>({0, 1})));
  CHECK(imported(exported(View::allocate(DType::uint16, {3, 0}))).shape() == Shape{3, 0});
  check_fails<InvalidType>("nd4j has no type complex64", [&] { exported(std::complex<float>(1, 2)); });
  check_fails<Unsupported>("does not write it", [&] { export_file(store, folder / "out.zip"); });
}

TEST_CASE_FIXTURE(FilesFixture, "a compressed ND4J array has its original type, however the header gives it") {
  const std::string payload = raw<std::int16_t>({1, -3, 1005});
  const auto check = [&](std::string_view mode, const Integers& fields, DType dtype) {
    const Tensor x = imported(nd4j_shape({1, 3, 1, 0, 1, 99}, mode) + nd4j_compressed("INT16", payload, fields, mode));
    CHECK(x.dtype() == dtype);
    CHECK(values_of(x) == Integers{1, -3, 1005});
  };
  check("JAVACPP", {24, 3}, DType::float64);
  check("LONG_SHAPE", {6, 3}, DType::float16);
  check("LONG_SHAPE", {12, 3, 1}, DType::float32);
  check(mixed, {24, 3, 0}, DType::float64);

  const std::string noop_without_sizes = nd4j_compressed("NOOP", "", {24, 6, 4}) + counting(6);
  CHECK(values_of(imported(two_by_three() + noop_without_sizes)) == Integers{0, 1, 2, 3, 4, 5});
}

TEST_CASE_FIXTURE(FilesFixture, "a malformed ND4J array is refused with its cause") {
  const auto damaged = [&](const std::string& bytes, std::string_view part) {
    check_refused<DamagedFile>("a.bin", bytes, part);
  };
  const std::string data = counting_buffer(6);
  constexpr std::int64_t huge = std::int64_t{1} << 50;
  damaged("plain text", "no ND4J buffer starts at byte 0");
  damaged(two_by_three() + data + "x", "1 bytes follow");
  damaged(nd4j_buffer("FLOAT", 4, counting(4)), "not an array's shape");
  damaged(nd4j_shape({3, 2, 3, 3, 1, 0, 1, 99}) + data, "its rank of 3");
  damaged(nd4j_shape({2, 2, 3, 3, 1, 0, 1, 97}) + data, "its order is 97");
  damaged(nd4j_shape({2, -2, 3, 3, 1, 0, 1, 99}) + data, "negative extent");
  damaged(nd4j_shape({2, 2, 3, 4, 1, 0, 1, 99}) + data, "does not fit the 6 elements");
  damaged(nd4j_shape({2, 2, 3, -3, 1, 0, 1, 99}) + data, "does not fit the 6 elements");
  damaged(nd4j_shape({2, 2, 3, 3, std::int64_t{1} << 62, 0, 1, 99}) + data, "does not fit the 6 elements");
  damaged(nd4j_shape({1, huge, 0, 0, 1, 99}) + data, "does not fit the 6 elements");
  damaged(nd4j_shape({2, huge, huge, 0, 0, 0, 1, 99}) + data, "overflows");
  damaged(two_by_three() + nd4j_buffer("INT", huge, ""), "cut short");
  damaged(two_by_three() + nd4j_buffer("INT", -1, ""), "a size of -1");
  damaged(two_by_three() + nd4j_buffer("UNKNOWN", 6, ""), "unknown type 'UNKNOWN'");
  damaged(two_by_three() + nd4j_compressed("INT8", "12345", {24, 6, 1}), "6 elements take 6 bytes");
  damaged(two_by_three() + nd4j_compressed("INT8", "123456", {24, 6, 4}), "does not apply to int32");
  damaged(two_by_three() + nd4j_compressed("GZIP", gzipped(counting_buffer(7)), {24, 6, 4}), "says 7 of int32");
  damaged(two_by_three() + nd4j_compressed("GZIP", gzipped(data + "x"), {24, 6, 4}), "longer than its header says");
  damaged(two_by_three() + nd4j_compressed("GZIP", gzipped(data).substr(0, 50), {24, 6, 4}), "gzip data is cut short");
  damaged(two_by_three() + nd4j_compressed("GZIP", gzipped(nd4j_buffer("INT", huge, "")), {0, huge, 4}), "cannot hold");
  std::string bad_checksum = two_by_three() + gzip_counting_buffer(6);
  bad_checksum[bad_checksum.size() - 6] ^= 1;
  damaged(bad_checksum, "gzip data is damaged");

  check_refused<Unsupported>("a.bin", two_by_three() + data + two_by_three() + data, "several arrays");
  check_refused<Unsupported>("a.bin", two_by_three() + nd4j_buffer("UTF8", 6, "abcdef"), "holds text");
  check_refused<Unsupported>("a.bin", two_by_three() + nd4j_compressed("THRESHOLD", "", {0, 0}), "'THRESHOLD'");
  check_refused<Unsupported>("a.bin", nd4j_shape({2, 2, 3, 3, 1, 2, 1, 99}) + data, "sparse");
  check_refused<Unsupported>("a.bin", nd4j_shape(Integers(70, 33)) + data, "more than 32 axes");
}

TEST_CASE_FIXTURE(FilesFixture, "every truncation of an ND4J array or a model is refused") {
  check_truncations(*this, "a.bin", two_by_three() + counting_buffer(6));
  check_truncations(*this, "a.bin", two_by_three() + gzip_counting_buffer(6));
  check_truncations(*this, "a.zip", zipped({{"coefficients.bin", two_by_three() + counting_buffer(6)}}));
  // Its size is all that says whether this layout has a type field, so 4 missing bytes must not pass for none.
  check_truncations(
      *this, "a.bin",
      nd4j_shape({1, 6, 1, 0, 1, 99}, "LONG_SHAPE") + nd4j_compressed("INT8", "123456", {24, 6, 1}, "LONG_SHAPE"));
}

TEST_CASE_FIXTURE(FilesFixture, "a model's arrays import under any extension, and the rest is named in warnings") {
  const std::string array = two_by_three() + counting_buffer(6);
  const std::string model = zipped({{"configuration.json", "{}"},
                                    {"coefficients.bin", array},
                                    {"extra/", ""},
                                    {"extra/mean", nd4j_shape({1, 2, 1, 0, 1, 99}) + counting_buffer(2)},
                                    {"updaterState.bin", ""}});
  Names warnings;
  import_file(store, file("model.bin", model), {.warn = [&](const std::string& text) { warnings.push_back(text); }});
  CHECK(store.keys() == Names{"coefficients", "extra/mean"});
  CHECK(values_of(store["coefficients"]) == Integers{0, 1, 2, 3, 4, 5});
  CHECK(values_of(store["extra/mean"]) == Integers{0, 1});
  REQUIRE(warnings.size() == 2);
  check_mentions(warnings[0], "skipped 'configuration.json'");
  check_mentions(warnings[1], "it is empty");
}

TEST_CASE_FIXTURE(FilesFixture, "a damaged or foreign zip archive is refused") {
  const std::string array = two_by_three() + counting_buffer(6);
  check_refused<Unsupported>("a.bin", zipped({{"data.pkl", "x"}}), "zip archive in no known format");
  check_refused<DamagedFile>("a.zip", zipped({{"coefficients.bin", array}, {"updaterState.bin", "this is junk"}}),
                             "in 'updaterState.bin': no ND4J buffer");
  const std::string stored = zipped({{"coefficients.bin", array}}, false);
  const std::size_t directory = stored.find("PK\1\2");
  const auto changed = [&](std::size_t at, char byte) { return std::string(stored).replace(at, 1, 1, byte); };
  check_refused<DamagedFile>("a.zip", changed(directory - 1, 9), "CRC error");
  check_refused<DamagedFile>("a.zip", changed(directory + 27, 9), "packed into");
  check_refused<Unsupported>("a.zip", changed(directory + 8, 1), "encrypted");
  check_refused<Unsupported>("a.zip", changed(directory + 10, 12), "zip method 12");
}

}  // namespace tstore::testing
