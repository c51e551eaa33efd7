// The text that an export writes, and that it reads back exactly.
#include <cmath>
#include <random>

#include "tests/formats/files.hpp"

namespace tstore::testing {
namespace {

struct ExportFixture : FilesFixture {
  [[nodiscard]] std::string text_for(const View& data, const Attributes& attrs = {}, const Path& name = "out.csv") {
    store.create("t", {.data = data, .attrs = attrs, .overwrite = true});
    export_file(store, folder / name,
                {.names = {"t"}, .force = true, .warn = [&](const std::string& text) { warnings += text; }});
    return read_file(folder / name);
  }

  std::string warnings;
};

}  // namespace

TEST_CASE_FIXTURE(ExportFixture, "numbers are written in their shortest form, and floats stay floats") {
  const View reals = View(std::vector<double>{1, -0.0, 0.1, 1e16, -NAN, -HUGE_VAL}).reshape({2, 3});
  CHECK(text_for(reals) == "1.0,-0.0,0.1\n1e+16,nan,-inf\n");
  CHECK(text_for(reals, {}, "out.tsv") == "1.0\t-0.0\t0.1\n1e+16\tnan\t-inf\n");
  CHECK(text_for(std::vector<float>{0.1F, 3}) == "0.1\n3.0\n");
  CHECK(text_for(std::array{true, false}) == "1\n0\n");
  CHECK(text_for(std::vector<std::int8_t>{-128, 65}) == "-128\n65\n");
  CHECK(text_for(std::vector<std::uint64_t>{UINT64_MAX}) == "18446744073709551615\n");
}

TEST_CASE_FIXTURE(ExportFixture, "random bits of every real type read back") {
  std::mt19937_64 random(6);  // NOLINT(bugprone-random-generator-seed)
  std::vector<std::uint64_t> bits(7 * 2500);
  for (auto& word : bits) word = random();
  for (const DType dtype : all_dtypes) {
    if (kind_of(dtype) == DTypeKind::complex || dtype == DType::boolean) continue;
    INFO(std::string(to_string(dtype)));
    const View data(View::Memory{.data = bits.data(), .dtype = dtype, .shape = {2500, 7}});
    const Tensor back = imported(text_for(data), {.format = "csv", .dtype = dtype});
    REQUIRE(back.shape() == data.shape());
    const std::string got = bits_of(back);
    const std::vector<double> values = data.to_vector<double>();
    const std::vector<double> values_back = back.read().to_vector<double>();
    const std::size_t size = item_size(dtype);
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool is_same = std::isnan(values[i]) ? std::isnan(values_back[i])
                                                 : std::memcmp(&got[i * size], data.data() + i * size, size) == 0;
      wrong += is_same ? 0 : 1;
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE_FIXTURE(ExportFixture, "names stay text in a spreadsheet, and come back as they were") {
  const std::vector<std::pair<std::string, std::string>> json_and_cell = {{"plain", "plain"},
                                                                          {"größe", "größe"},
                                                                          {"=1+1", "'=1+1"},
                                                                          {"+x", "'+x"},
                                                                          {"-x", "'-x"},
                                                                          {"@x", "'@x"},
                                                                          {R"(\tx)", "\"'\tx\""},
                                                                          {R"(\rx)", "\"'\rx\""},
                                                                          {" =x", "\"' =x\""},
                                                                          {"＝x", "'＝x"},
                                                                          {"007", "'007"},
                                                                          {"1e5", "'1e5"},
                                                                          {"2024", "'2024"},
                                                                          {"1/2", "'1/2"},
                                                                          {"SEPT2", "'SEPT2"},
                                                                          {"TRUE", "'TRUE"},
                                                                          {"nan", "'nan"},
                                                                          {"NA", "'NA"},
                                                                          {"", "'"},
                                                                          {"'q'", "'q'"},
                                                                          {"'", "''"},
                                                                          {"2023_sales", "2023_sales"},
                                                                          {"'2023_sales", "'2023_sales"},
                                                                          {"3d", "3d"},
                                                                          {"1st", "1st"},
                                                                          {"(x)", "(x)"},
                                                                          {"%x", "%x"},
                                                                          {"$x", "$x"},
                                                                          {".x", ".x"},
                                                                          {"e5", "e5"},
                                                                          {"May", "May"},
                                                                          {"#", "\"#\""},
                                                                          {"5%", "'5%"},
                                                                          {"$5", "'$5"},
                                                                          {"€5", "'€5"},
                                                                          {"(5)", "'(5)"},
                                                                          {".5", "'.5"},
                                                                          {"１２", "'１２"},
                                                                          {"12:30", "'12:30"},
                                                                          {"3pm", "'3pm"},
                                                                          {"1-Mar", "'1-Mar"},
                                                                          {"2024-01-05T10:00", "'2024-01-05T10:00"},
                                                                          {"#REF!", "'#REF!"},
                                                                          {"'=x", "''=x"},
                                                                          {"# x", "\"# x\""},
                                                                          {"sep=;", "\"'sep=;\""},
                                                                          {"ID", "\"ID\""},
                                                                          {"a;1;b", "\"a;1;b\""},
                                                                          {"x ", "\"x \""},
                                                                          {R"(a,\"b\"\r\nc)", "\"a,\"\"b\"\"\r\nc\""}};
  for (const auto& [json, cell] : json_and_cell) {
    INFO(json);
    const Attributes one{{"columns", "[\"" + json + "\"]"}};
    const std::string column = text_for(Integers{1, 2}, one);
    CHECK(column == cell + "\n1\n2\n");
    CHECK(imported(column, {.format = "csv", .strict = true}).attrs() == one);
    const Attributes two{{"columns", fmt::format(R"(["{0}","{0}"])", json)}};
    const Tensor back = imported(text_for(View(Integers{1, 2}).reshape({1, 2}), two), {.format = "csv"});
    CHECK(back.attrs() == two);
    CHECK(values_of(back) == Integers{1, 2});
  }
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(ExportFixture, "a name that means a missing value stays bare beside text") {
  const Attributes names{{"columns", R"(["NA","","EU","None"])"}};
  const std::string text = text_for(View(Integers{1, 2, 3, 4}).reshape({1, 4}), names);
  CHECK(text == "NA,,EU,None\n1,2,3,4\n");
  CHECK(imported(text, {.format = "csv", .strict = true}).attrs() == names);
}

TEST_CASE_FIXTURE(ExportFixture, "names that do not fit the columns are left out with a warning") {
  for (const char* json : {R"(["a","b"])", "[1]", R"("a")"}) {
    warnings.clear();
    CHECK(text_for(Integers{1, 2}, {{"columns", json}}) == "1\n2\n");
    check_mentions(warnings, "one for each column");
  }
}

TEST_CASE_FIXTURE(ExportFixture, "what a table cannot hold is refused") {
  check_fails<InvalidArgument>("1 or 2 axes", [&] { (void)text_for(1.5); });
  check_fails<InvalidArgument>("(1, 1, 2)", [&] { (void)text_for(View(Integers{1, 2}).reshape({1, 1, 2})); });
  check_fails<InvalidType>("complex128", [&] { (void)text_for(std::vector<std::complex<double>>{1}); });
  CHECK(entries_of(folder / "") == Names{"store"});
}

}  // namespace tstore::testing
