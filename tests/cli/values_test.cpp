#include <random>

#include "tests/cli/program.hpp"

namespace tstore::testing {

TEST_CASE_FIXTURE(ProgramFixture, "slices follow NumPy's syntax") {
  std::ignore = imported(npy("<i4", "(2, 5)", counting(10)), {.chunks = {1, 2}});
  const std::vector<std::pair<std::string, std::string>> cases{
      {"-1", "[5, 6, 7, 8, 9]"},       {"-1,-2", "8"},
      {" 0 , ::3 ,", "[0, 3]"},        {"1, -2:0:-2", "[8, 6]"},
      {"-1:, None:2", "[[5, 6]]"},     {"..., 1", "[1, 6]"},
      {"(0, None, 3:99)", "[[3, 4]]"}, {"[1, 0], [4, -5]", "[9, 0]"},
      {"[1]", "[[5, 6, 7, 8, 9]]"},    {"1:1", "[]"}};
  for (const auto& [slice, text] : cases) CHECK(ok({"get", "store", "x", "--slice", slice}) == text + "\n");
  CHECK(ok({"get", "store", "x", "--slice", "::-1, None, :2", "--json"}) ==
        "{\"name\":\"x\",\"shape\":[2,1,2],\"dtype\":\"int32\",\"values\":[[[5,6]],[[0,1]]]}\n");
}

TEST_CASE_FIXTURE(ProgramFixture, "values are set and printed exactly") {
  struct Case {
    DType dtype;
    std::string value, bits, text, json;
  };
  const std::vector<Case> cases{
      {DType::uint64, "18446744073709551615", raw<std::int64_t>({-1}), "18446744073709551615", "18446744073709551615"},
      {DType::int64, "-9223372036854775807", raw<std::int64_t>({-INT64_MAX}), "-9223372036854775807",
       "-9223372036854775807"},
      {DType::int64, "9007199254740993.0", raw<std::int64_t>({9007199254740993}), "9007199254740993",
       "9007199254740993"},
      {DType::boolean, "true", "\1", "True", "true"},
      {DType::float32, "0.1", raw<float>({0.1F}), "0.1", "0.10000000149011612"},
      {DType::float32, "7.038531e-26", raw<float>({7.038531e-26F}), "7.038531e-26", "7.038530691851209e-26"},
      {DType::float64, "-0", raw<double>({-0.0}), "-0.0", "-0.0"},
      {DType::float64, "5e-324", raw<std::int64_t>({1}), "5e-324", "5e-324"},
      {DType::float16, "-inf", raw<std::uint16_t>({0xFC00}), "-inf", R"("-Infinity")"},
      {DType::float32, "nan", raw<std::uint32_t>({0x7FC00000}), "nan", R"("NaN")"},
      {DType::float16, "0.1", raw<std::uint16_t>({0x2E66}), "0.1", "0.0999755859375"},
      {DType::float16, "65504", raw<std::uint16_t>({0x7BFF}), "65504.0", "65504.0"},
      {DType::float32, "1e5", raw<float>({1e5}), "100000.0", "100000.0"},
      {DType::float64, "1e-4", raw<double>({1e-4}), "0.0001", "0.0001"},
      {DType::bfloat16, "-2", raw<std::uint16_t>({0xC000}), "-2.0", "-2.0"},
      {DType::complex64, "1e+2-2.5e-1j", raw<float>({100, -0.25}), "100.0-0.25j", "[100.0,-0.25]"},
      {DType::complex128, "-2j", raw<double>({0, -2}), "0.0-2.0j", "[0.0,-2.0]"}};
  for (const Case& expected : cases) {
    CAPTURE(expected.value);
    const Tensor x = store.create("x", {.shape = Shape{}, .dtype = expected.dtype, .overwrite = true});
    ok({"set", "store", "x", "--value", expected.value});
    CHECK(bits_of(x) == expected.bits);
    CHECK(ok({"get", "store", "x"}) == expected.text + "\n");
    check_mentions(ok({"get", "store", "x", "--json"}), "\"values\":" + expected.json + "}\n");
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "what get prints, set reads back to the same bits, in every type") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const DType dtype : all_dtypes) {
    const View data = View::allocate(dtype, {4, 5, 6});
    // Without this bit no exponent is that of a NaN, whose payload text does not keep.
    const unsigned mask = dtype == DType::boolean ? 1 : 0xBF;
    for (std::int64_t i = 0; i < data.nbytes(); ++i) data.mutable_data()[i] = static_cast<std::byte>(random() & mask);
    const Tensor from = store.create("from", {.data = data, .overwrite = true});
    const Tensor to = store.create("to", {.shape = data.shape(), .dtype = dtype, .overwrite = true});
    ok({"set", "store", "to", "--value", ok({"get", "store", "from"})});
    CHECK_MESSAGE((bits_of(to) == bits_of(from)), std::string(to_string(dtype)));
  }
}

TEST_CASE_FIXTURE(ProgramFixture, "a value that the type cannot hold is refused unless cast") {
  const Tensor x = store.create("x", {.shape = {4}, .dtype = DType::uint8});
  for (const std::string value : {"300", "-1", "1.5", "nan", "1+2j"}) {
    fails(1, "uint8 cannot hold " + value, {"set", "store", "x", "--value", value});
  }
  ok({"set", "store", "x", "--value", "[1e30, -1, 1.5, nan]", "--cast"});
  CHECK(values_of(x) == Integers{255, 0, 1, 0});

  store.create("wide", {.shape = {1}, .dtype = DType::int64});
  for (const std::string value : {"-9223372036854775809", "9223372036854775808", "9007199254740993.5"}) {
    fails(1, "int64 cannot hold", {"set", "store", "wide", "--value", value});
  }
  store.create("real", {.shape = {1}, .dtype = DType::float64});
  fails(1, "float64 cannot hold", {"set", "store", "real", "--value", "1e999"});
}

TEST_CASE_FIXTURE(ProgramFixture, "large output is abbreviated, without reading what is left out") {
  const Tensor x = store.create("x", {.shape = {1'000'000, 1'000'000}, .dtype = DType::int16});
  x.write({0, 2}, 12);
  x.write({-3, -1}, -7);
  CHECK(ok({"get", "store", "x"}) ==
        "[[ 0,  0, 12, ...,  0,  0,  0],\n"
        " [ 0,  0,  0, ...,  0,  0,  0],\n"
        " [ 0,  0,  0, ...,  0,  0,  0],\n"
        " ...,\n"
        " [ 0,  0,  0, ...,  0,  0, -7],\n"
        " [ 0,  0,  0, ...,  0,  0,  0],\n"
        " [ 0,  0,  0, ...,  0,  0,  0]]\n");
  CHECK(std::ranges::count(ok({"get", "store", "x", "--slice", "1, :1000"}), '0') == 1000);
  CHECK(ok({"get", "store", "x", "--slice", "1, :1001"}) == "[0, 0, 0, ..., 0, 0, 0]\n");
  CHECK(std::ranges::count(ok({"get", "store", "x", "--slice", "1, :99999", "--json"}), '0') == 99999);

  store.create("deep", {.shape = Shape::filled(32, 2), .dtype = DType::uint8});
  CHECK(std::ranges::count(ok({"get", "store", "deep"}), '0') <= 10'000);
}

}  // namespace tstore::testing
