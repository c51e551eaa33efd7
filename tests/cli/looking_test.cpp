// The stats and plot commands.
#include <fmt/format.h>
#include <png.h>

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "tests/cli/program.hpp"

namespace tstore::testing {
namespace {

using Reals = std::vector<double>;

/// The numbers of a JSON member, from however deep in its lists.
Reals numbers_of(const std::string& json, std::string_view key) {
  const std::size_t place = json.find(fmt::format("\"{}\":", key));
  REQUIRE(place != std::string::npos);
  Reals numbers;
  const char* next = json.c_str() + place + key.size() + 3;
  for (char* end = nullptr;; next = end) {
    const double number = std::strtod(next + std::strspn(next, "[],"), &end);
    if (end == next + std::strspn(next, "[],")) return numbers;
    numbers.push_back(number);
  }
}

struct Picture {
  using Colour = std::array<std::uint8_t, 3>;

  explicit Picture(const std::string& bytes) {
    REQUIRE(png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) != 0);
    image.format = PNG_FORMAT_RGB;
    pixels.resize(std::size_t{image.width} * image.height);
    REQUIRE(png_image_finish_read(&image, nullptr, pixels.data(), 0, nullptr) != 0);
  }
  [[nodiscard]] std::int64_t count(Colour colour) const { return std::ranges::count(pixels, colour); }
  /// In reading order.
  [[nodiscard]] std::int64_t first(Colour colour) const { return std::ranges::find(pixels, colour) - pixels.begin(); }

  png_image image{.version = PNG_IMAGE_VERSION};
  std::vector<Colour> pixels;
};

}  // namespace

TEST_CASE_FIXTURE(ProgramFixture, "stats counts NaN and infinities, and describes the rest") {
  store.create("x", {.data = View(Reals{-1, NAN, 0, 0, INFINITY, 9})});
  check_mentions(ok({"stats", "store", "x"}),
                 "count           6\n"
                 "NaN             1, left out below\n"
                 "infinite        1, left out below\n"
                 "minimum         -1.0\n"
                 "maximum         9.0\n"
                 "mean            2\n"
                 "deviation       4.062019\n"
                 "mean magnitude  2.5\n\n"
                 "FROM  TO  COUNT  SHARE\n"
                 "  -1   0      1  25.0%  ████████████████\n"
                 "   0   1      2  50.0%  ████████████████████████████████\n"
                 "   1   2      0   0.0%\n");
  for (const char* slice : {"1", "0:0"}) {
    check_mentions(ok({"stats", "store", "x", "--slice", slice, "--json"}),
                   R"("min":null,"max":null,"mean":null,"std":null,"mean_abs":null,"histogram":{"edges":[],)");
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "stats of a slice agree with a plain loop, while the range keeps growing") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  Reals values(2'400'000);
  for (double growth = 1; double& value : values) value = (static_cast<double>(random()) - 2e9) * (growth += 1);
  store.create("x", {.data = View(values), .codec = "noop"});
  const std::string json = ok({"stats", "store", "x", "--slice", "1::2", "--json"});

  const Reals edges = numbers_of(json, "edges");
  REQUIRE(edges.size() > 10);
  Reals counts(edges.size() - 1);
  double low = INFINITY;
  double high = -low;
  long double sum = 0;
  long double squares = 0;
  long double magnitudes = 0;
  for (std::size_t i = 1; i < values.size(); i += 2) {
    const double value = values[i];
    low = std::min(low, value);
    high = std::max(high, value);
    sum += value;
    squares += value * value;
    magnitudes += std::abs(value);
    ++counts.at(std::upper_bound(edges.begin(), edges.end() - 1, value) - edges.begin() - 1);
  }
  constexpr long double count = 1'200'000;
  const auto near = [](long double value) { return doctest::Approx(static_cast<double>(value)).epsilon(1e-12); };
  CHECK(numbers_of(json, "counts") == counts);
  CHECK(numbers_of(json, "min") == Reals{low});
  CHECK(numbers_of(json, "max") == Reals{high});
  CHECK(numbers_of(json, "mean").at(0) == near(sum / count));
  CHECK(numbers_of(json, "std").at(0) == near(std::sqrt(squares / count - sum * sum / count / count)));
  CHECK(numbers_of(json, "mean_abs").at(0) == near(magnitudes / count));
}

TEST_CASE_FIXTURE(ProgramFixture, "stats and plot hold at the ends of every range") {
  const auto stats = [&](const View& data) {
    store.create("x", {.data = data, .overwrite = true});
    ok({"plot", "store", "x"});
    return ok({"stats", "store", "x", "--json"});
  };
  const std::string integers = stats(View(std::vector<std::uint64_t>{UINT64_MAX - 2, UINT64_MAX}));
  check_mentions(integers, R"("min":18446744073709551613,"max":18446744073709551615,)");
  CHECK(numbers_of(integers, "std") == Reals{1});
  CHECK(numbers_of(integers, "counts") == Reals{1, 0, 1});
  for (const double size : {1.7e308, 1e-200, 5e-324}) {
    CHECK(numbers_of(stats(View(Reals{-size, size})), "std") == Reals{size});
  }
  CHECK(numbers_of(stats(View(Reals{1e15, 1e15 + 1})), "std") == Reals{0.5});
  CHECK(numbers_of(stats(View(Reals{7, 7})), "counts") == Reals{2});
  check_mentions(stats(View(Reals{NAN, NAN})), R"("nan_count":2,)");
  CHECK(numbers_of(stats(View(std::vector<std::complex<float>>{{3, -4}, {0, 1}})), "mean") == Reals{3});
}

TEST_CASE_FIXTURE(ProgramFixture, "a long line keeps a single spike, at the tensor's own index") {
  const Tensor x = store.create("x", {.shape = {3'000'000}, .dtype = DType::float64});
  x.write({2'500'000}, 8);
  x.write({1'000'000}, NAN);
  const std::string json = ok({"plot", "store", "x", "--slice", "1000000:", "--json"});
  Reals highs(1000);
  highs[750] = 8;
  CHECK(numbers_of(json, "highs") == highs);
  CHECK(numbers_of(json, "columns").at(750) == 2'500'000);
  CHECK(numbers_of(json, "means").at(750) == 8.0 / 2000);
  const std::string text = ok({"plot", "store", "x"});
  check_mentions(text, "x  (3000000,) float64\nvalues 0.0 to 8.0;");
  check_mentions(text, "\n? 1 NaN\n");
}

TEST_CASE_FIXTURE(ProgramFixture, "a large image is reduced to means, with its colours last or first") {
  constexpr std::int64_t height = 8;
  constexpr std::int64_t width = 2048;
  Reals values(height * width * 3);
  std::iota(values.begin(), values.end(), 0);
  Reals planes(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) planes[i % 3 * height * width + i / 3] = values[i];
  store.create("last", {.data = View(values).reshape({height, width, 3})});
  store.create("first", {.data = View(planes).reshape({1, 3, height, width})});
  Reals means;
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % 6 < 3) means.push_back((values[i] + values[i + 3]) / 2);
  }
  for (const char* name : {"last", "first"}) CHECK(numbers_of(ok({"plot", "store", name, "--json"}), "means") == means);
}

TEST_CASE_FIXTURE(ProgramFixture, "a PNG shows each pixel in its colour and place, and replaces no file unasked") {
  const std::vector<std::uint8_t> bytes{255, 0, 0, 0, 255, 0, 0, 0, 255, 10, 20, 30};
  store.create("x", {.data = View(bytes).reshape({2, 2, 3})});
  ok({"plot", "store", "x", "--output", "x.png"});
  const Picture picture(read_file(folder / "x.png"));
  const std::int64_t corner = picture.first({255, 0, 0});
  CHECK(picture.first({0, 255, 0}) == corner + 360);
  CHECK(picture.first({0, 0, 255}) == corner + std::int64_t{360} * picture.image.width);
  CHECK(picture.count({10, 20, 30}) == 360 * 360);
  CHECK(ok({"plot", "store", "x", "--output", "-"}) == read_file(folder / "x.png"));
  fails(1, "--force", {"plot", "store", "x", "--output", "x.png"});
  fails(2, ".png", {"plot", "store", "x", "--output", "x.jpg"});

  store.create("y", {.data = View(Reals{-5, 0, NAN, 1}).reshape({2, 2})});
  ok({"plot", "store", "y", "--output", "x.png", "--force", "--range", "0,1"});
  const Picture scaled(read_file(folder / "x.png"));
  const auto cells_in = [&](Picture::Colour colour) { return scaled.count(colour) / 360 / 360; };
  CHECK(cells_in({68, 1, 84}) == 2);
  CHECK(cells_in({253, 231, 37}) == 1);
  CHECK(cells_in({255, 0, 170}) == 1);
}

TEST_CASE_FIXTURE(ProgramFixture, "a shape that cannot be drawn is refused with a slice that can") {
  store.create("x", {.shape = {5, 6, 7, 8}, .dtype = DType::uint8});
  fails(1, "try --slice '0, 0'", {"plot", "store", "x", "--output", "x.png"});
  fails(1, "try --slice '1, 3'", {"plot", "store", "x", "--slice", "1:, 3"});
  fails(1, "try --slice '0, 0:3'", {"plot", "store", "x", "--slice", ":, :3"});
  fails(1, "one value", {"plot", "store", "x", "--slice", "0, 0, 0, 0"});
  fails(1, "empty", {"plot", "store", "x", "--slice", "0:0"});
}

TEST_CASE_FIXTURE(ProgramFixture, "stats and plot leave out missing values and undo packing, and say so") {
  store.create(
      "t",
      {.data = View(std::vector<std::int16_t>{-32767, 10, 30, -1}),
       .attrs = {
           {"_FillValue", "-32767"}, {"missing_value", "[-1, -2]"}, {"scale_factor", "0.5"}, {"add_offset", "270"}}});
  const char* const marks = "(_FillValue -32767, missing_value [-1,-2])";
  check_mentions(ok({"stats", "store", "t"}), fmt::format("dtype           int16\n"
                                                          "unpacked by     scale_factor 0.5, add_offset 270\n"
                                                          "count           4\n"
                                                          "missing         2, left out below {}\n"
                                                          "NaN             0\n"
                                                          "minimum         275.0\n"
                                                          "maximum         285.0\n"
                                                          "mean            280\n",
                                                          marks));
  for (const char* command : {"stats", "plot"}) {
    const std::string json = ok({command, "store", "t", "--json"});
    check_mentions(json, R"("count":4,"nan_count":0,"inf_count":0,"min":275.0,"max":285.0,)");
    check_mentions(json, R"("missing_count":2,"missing_by":{"_FillValue":-32767,"missing_value":[-1,-2]},)"
                         R"("unpacked_by":{"scale_factor":0.5,"add_offset":270}})");
    check_mentions(ok({command, "store", "t", "--json", "--raw"}), R"("min":-32767,"max":30,)");
  }
  check_mentions(ok({"plot", "store", "t", "--json"}), R"("means":[null,275,285,null])");
  const std::string plot = ok({"plot", "store", "t"});
  check_mentions(plot, "values 275.0 to 285.0; unpacked by scale_factor 0.5, add_offset 270");
  check_mentions(plot, fmt::format("2 missing {}", marks));
}

TEST_CASE_FIXTURE(ProgramFixture, "each of CF's ways to mark a value as missing counts") {
  const auto range = [&](const View& data, const Attributes& attrs, const std::optional<View>& fill = {}) {
    store.create("x", {.data = data, .fill_value = fill, .attrs = attrs, .overwrite = true});
    const std::string json = ok({"stats", "store", "x", "--json"});
    return json.substr(json.find("\"min\""), json.find(",\"mean\"") - json.find("\"min\""));
  };
  const View floats(std::vector<float>{1e20F, 0.25, 2, -999.9F});
  CHECK(range(floats, {{"_FillValue", "1e20"}, {"missing_value", R"("-999.9")"}}) == R"("min":0.25,"max":2.0)");
  CHECK(range(floats, {{"valid_range", "[0, 2]"}}) == R"("min":0.25,"max":2.0)");
  CHECK(range(floats, {{"valid_min", "1"}, {"valid_max", "[5]"}}) == R"("min":2.0,"max":2.0)");
  CHECK(range(Reals{1, 2}, {{"_FillValue", R"({"_float": "nan"})"}}) == R"("min":1.0,"max":2.0)");
  CHECK(range(std::vector<float>{1, 9.96921e36F}, {}, 9.96921e36F) == R"("min":1.0,"max":1.0)");
  CHECK(range(Integers{INT64_MIN + 2, INT64_MIN + 1}, {{"_FillValue", "-9223372036854775806"}}) ==
        R"("min":-9223372036854775807,"max":-9223372036854775807)");
  const View bytes(std::vector<std::int8_t>{-1, -2, 3, 127});
  CHECK(range(bytes, {{"_Unsigned", R"("true")"}, {"_FillValue", "-1"}}) == R"("min":3,"max":254)");
  CHECK(range(bytes, {{"_FillValue", "9999"}}, std::int8_t{3}) == R"("min":-2,"max":127)");
  CHECK(range(bytes, {{"scale_factor", "-2"}, {"valid_range", "[-1, 3]"}}) == R"("min":-6.0,"max":2.0)");
  CHECK(range(bytes, {{"add_offset", "300"}, {"valid_range", "[299.0, 310.0]"}}) == R"("min":299.0,"max":303.0)");

  store["x"].update_attrs({{"scale_factor", "[1, 2]"}});
  check_mentions(run({"stats", "store", "x"}).err, "'scale_factor' is not applied");
}

TEST_CASE_FIXTURE(ProgramFixture, "stats and plot of a sparse tensor take time only for what was written") {
  const Tensor x = store.create("x", {.shape = {1'000'000, 1'000'000}, .dtype = DType::float32, .fill_value = 2.0F});
  x.write({5, 5}, 1e12);
  x.write({999'999, 0}, NAN);
  const std::string json = ok({"stats", "store", "x", "--json"});
  check_mentions(json, R"("count":1000000000000,"nan_count":1,"inf_count":0,"min":2.0,)");
  CHECK(numbers_of(json, "mean").at(0) == doctest::Approx(3));
  CHECK(numbers_of(json, "std").at(0) == doctest::Approx(1e6));
  CHECK(numbers_of(json, "counts").at(0) == 1e12 - 2);
  check_mentions(ok({"stats", "store", "x", "--slice", "::-2, :-1", "--json"}),
                 R"("count":499999500000,"nan_count":1,)");
  check_mentions(ok({"plot", "store", "x"}), "? 1 NaN");
  x.update_attrs({{"_FillValue", "2"}});
  check_mentions(ok({"stats", "store", "x", "--json"}), R"("missing_count":999999999998,)");
}

TEST_CASE_FIXTURE(ProgramFixture, "any slice of a sparse tensor gives the figures of its dense copy") {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  const Tensor sparse = store.create(
      "sparse",
      {.shape = {3, 50, 5000}, .dtype = DType::float64, .chunks = Shape{1, 4, 7}, .codec = "zstd", .fill_value = 3.0});
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random() % limit); };
  store.retry([&](const Transaction& transaction) {
    for (int i = 0; i < 400; ++i) {
      transaction["sparse"].write({below(3), i % 2 == 0 ? 9 : below(50), i % 3 == 0 ? 4999 - below(9) : below(5000)},
                                  below(9) - 2);
    }
  });
  store.copy(sparse, "dense", {.storage = Storage::mapped});
  for (const char* slice :
       {"...", "1", "1, 9", "-1, 9, ::-1", "0, ::-3, 4998:3:-5", "2, None, [9, 10, -41, 30, 8], 1::2",
        "[0, 2, 2], :, [-1, 4995, 4996]", ":, [9], ::9", "1, :, [4999, 0, 4998]", ":, ::10, 4:"}) {
    INFO(std::string(slice));
    for (const auto& [command, keys] :
         {std::pair("stats", Names{"count", "min", "max", "mean", "std", "mean_abs", "counts"}),
          std::pair("plot", Names{"count", "lows", "highs", "means"})}) {
      const std::string got = ok({command, "store", "sparse", "--slice", slice, "--json"});
      const std::string expected = ok({command, "store", "dense", "--slice", slice, "--json"});
      for (const std::string& key : keys) {
        if (expected.find('"' + key + '"') == std::string::npos) continue;
        INFO(key);
        CHECK(std::ranges::equal(numbers_of(got, key), numbers_of(expected, key),
                                 [](double a, double b) { return std::abs(a - b) < 1e-12; }));
      }
    }
  }
}

}  // namespace tstore::testing
