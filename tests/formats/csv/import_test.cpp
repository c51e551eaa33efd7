// CSV as people save it gives the clean file's result, or a message that says what is in doubt.
#include <fmt/format.h>

#include "tests/formats/files.hpp"
#include "tools/formats/base/format.hpp"

namespace tstore::testing {
namespace {

struct Case {
  std::string text;
  /// The whole summary of a file that is read, or a part of the message for one that is not.
  std::string expected;
  ImportOptions options;
};

struct CsvFixture : FilesFixture {
  /// The type, width, values, names, what was left out and the other columns, on one line.
  [[nodiscard]] std::string summary(const Case& test, const Path& name = "t.csv") const {
    ImportOptions options = test.options;
    std::string warnings;
    options.overwrite = true;
    options.warn = [&](const std::string& warning) {
      warnings += " without " + warning.substr(8, warning.find(" in '") - 8);
    };
    for (const std::string& key : store.keys()) store.remove(key);
    import_file(store, file(name, test.text), options);
    for (const std::string& key : store.keys("t."))
      warnings += fmt::format(" and {} '{}'", to_string(store[key].dtype()), key.substr(2));
    const Tensor tensor = store["t"];
    return fmt::format("{}x{} {}{}{}", to_string(tensor.dtype()), tensor.shape()[1],
                       fmt::join(tensor.read().to_vector<double>(), " "),
                       tensor.attrs().empty() ? "" : " " + tensor.attrs().at("columns"), warnings);
  }

  void check_read(const std::vector<Case>& cases) const {
    for (const Case& test : cases) {
      INFO(test.text);
      CHECK_NOTHROW(CHECK(summary(test) == test.expected));
    }
  }

  template <class Kind>
  void check_all_refused(const std::vector<Case>& cases) const {
    for (const Case& test : cases) check_refused<Kind>("refused.csv", test.text, test.expected, test.options);
  }
};

std::string repeated(std::string_view text, std::size_t times) {
  std::string all;
  for (std::size_t i = 0; i < times; ++i) all += text;
  return all;
}

}  // namespace

TEST_CASE_FIXTURE(CsvFixture, "each way to save a table gives the same matrix") {
  const std::string clean = R"(float64x2 1 2.5 -3 4000 ["a","b"])";
  for (const char* text : {
           "a,b\n1,2.5\n-3,4000\n",
           "a,b\n1,2.5\n-3,4000",
           "a,b\r\n1,2.5\r\n-3,4000\r\n",
           "a,b\r1,2.5\r-3,4000\r",
           "a,b\r\r\n1,2.5\n-3,4000\r",
           "\uFEFF\"a\",\"b\"\n\"1\",\" 2.5\"\n\"-3\",\"4000\"\n",
           "a;b\n1;2,5\n-3;4000\n",
           "a;b\n1;2.5\n-3;4000\n",
           "a\tb\n1\t2,5\n-3\t4000\n",
           "a|b\n1|2.5\n-3|4000\n",
           "a   b\n 1  2.5 \n-3 4000\n",
           " a , b\n 1,\t2.5\n-3 , 4000 \n",
           "sep=;\r\na;b\r\n1;2,5\r\n-3;4000\r\n",
           "a,b,\n1,2.5,\n-3,4000,\n",
           "a,b\n1,2.5,,\n-3,4000\n",
           "\n\na,b\n\n1,2.5\n  \n-3,4000\n\n\n",
           "# made \"today\n# a,b\n1.000e+00,2.500e+00\n-3.000e+00,4.000E+03\n# the end\n",
           "# a b\n1 2.5\n-3 4000\n",
           "a,b\n+1,\"2,5\"\n\u22123,4000\n",
           "a,b\n1,2.5\n-3,\"4,000\"\n",
           "a;b\n1;2,5\n-3;4.000\n",
           "a;b\n1;2,5\n-3;4\u00A0000,0\n",
           "a;b\n1;2.5\n-3;4'000\n",
       }) {
    check_read({{text, clean}});
  }
  CHECK(summary({"a\tb\n1\t2.5\n-3\t4000\n"}, "t.tsv") == clean);
  CHECK(summary({"a,b\n1,2.5\n-3,4000.0\n"}, "t.tsv") == clean);
  CHECK(summary({"a;b\n1;2,5\n-3;4000\n"}, "t.tsv") == clean);
  CHECK(summary({"a\n1,5\n2,5\n"}, "t.tsv") == R"(float64x1 1.5 2.5 ["a"])");
  check_refused<InvalidArgument>("t.tsv", "a,b\n1.125,25\n", "line 2 ('1.125,25') has no tab");
  for (const char* text : {"a, b\n10, 20\n30, 40\n", "a ,b\n10 ,20\n30 ,40\n", "a; b\n10; 20\n30; 40\n"}) {
    check_read({{text, R"(int64x2 10 20 30 40 ["a","b"])"}});
  }
  check_read({{std::string("\xFF\xFE\xE9\0\n\0\x37\0", 8), R"(int64x1 7 ["é"])", {.csv = {.encoding = "utf-16"}}},
              {"\x80\n7\n", R"(int64x1 7 ["€"])", {.csv = {.encoding = "cp1252"}}}});
}

TEST_CASE_FIXTURE(CsvFixture, "other columns go beside the matrix, and what is no data is left out with a warning") {
  check_read({
      {"Sales, 2024\n\na,b,c\n1,2,3\n", R"(int64x3 1 2 3 ["a","b","c"] without 'Sales,2024')"},
      {"Sales,,\nRows:,1,\na,b,c\n1,2,3\n", R"(int64x3 1 2 3 ["a","b","c"] without 'Sales,,')"},
      {"a,b\n1,2\n,\n3,4\n,\n", R"(int64x2 1 2 3 4 ["a","b"] without 'line 3')"},
      {",a\n0,5\n1,6\n", R"(int64x1 5 6 ["a"] without 'column 1')"},
      {"Sales\n\na\n1\n2\n", R"(int64x1 1 2 ["a"] without 'Sales')"},
      {"Sales\n\"\"\na\n1\n2\n", R"(int64x1 1 2 ["a"] without 'Sales')"},
      {"1,2,\n3,4,\n", "int64x2 1 2 3 4 without 'column 3'"},
      {",a\n1,5\n2,6\n", R"(int64x1 5 6 ["a"] without 'column 1')"},
      {"k,n\nA,1\n# of B,2\nC,3\n", R"(int64x1 1 2 3 ["n"] and str 'k')"},
      {"k,n\n7,1\n# 8,2\n9,3\n", R"(int64x2 7 1 9 3 ["k","n"] without 'line 3')"},
      {"zip,n\n00501,1\n", R"(int64x2 501 1 ["zip","n"] and str 'zip')"},
      {"who,n\n\"Lee,\n\"\"J\"\"\",1\n3.5\" disk,2\n", R"(int64x1 1 2 ["n"] and str 'who')"},
      {"#ff0000,1\n#00ff00,2\n", "int64x1 1 2 and str 'column1'"},
      {"Bob,,1\nAl,2,3\n", "float64x2 nan 1 2 3 and str 'column1'"},
      {"code,n\nA1,1\n7,2\nB2,3\n", R"(int64x1 1 2 3 ["n"] and str 'code')"},
      {"v;n\n1.5;1,5\nx;2\ny;3\n", R"(float64x1 1.5 2 3 ["n"] and str 'v')"},
      {"k,n\nTotal,1\nA,2\nTotal,3\n", R"(int64x1 1 2 3 ["n"] and str 'k')"},
  });
  check_all_refused<Unsupported>({{"Sales\n\na,b\nx,1\n", "'Sales'", {.strict = true}}});
}

TEST_CASE_FIXTURE(CsvFixture, "missing values are NaN, and the first row is a header only if it differs") {
  check_read({
      {"1,,NA,n/a,NaN,-inf,Infinity\n", "float64x7 1 nan nan nan nan -inf inf"},
      {"1,\n2,3\n", "float64x2 1 nan 2 3"},
      {"#N/A,1\n2,3\n", "float64x2 nan 1 2 3"},
      {"a,b\n1,\n", R"(float64x2 1 nan ["a","b"])"},
      {"a\n1\n\"\"\n3\n\n", R"(float64x1 1 nan 3 ["a"])"},
      {"0,1,2\n3,4,5\n", "int64x3 0 1 2 3 4 5"},
      {"1,2,3\n9,4,7\n", "int64x3 1 2 3 9 4 7"},
      {",a\n400,5\n410,6\n", R"(int64x2 400 5 410 6 ["","a"])"},
      {"2020,2021\n1999,2003\n", "int64x2 2020 2021 1999 2003"},
      {"id,2020,2021\n1,5,6\n", R"(int64x3 1 5 6 ["id","2020","2021"])"},
      {"#,NA,EU\n1,2,3\n", R"(int64x3 1 2 3 ["#","NA","EU"])"},
      {"# some words\n1\n2\n", "int64x1 1 2"},
  });
}

TEST_CASE_FIXTURE(CsvFixture, "a doubt names its line, and the flag settles it") {
  check_all_refused<InvalidArgument>({
      {"a,b\n1,\"1,234\"\n", "line 2 has '1,234' in column 2 ('b'), which may have a decimal mark"},
      {"1;1.234\n", "use --decimal . or --decimal ,"},
      {"a\tb\n1\t987\n2\t1.200\n", "line 3 has '1.200' in column 2 ('b'), which may have a decimal mark"},
      {"987\n1.200\n", "--decimal"},
      {"1;1.5\n2;2,5\n", "line 1 has '1.5' in column 2, but line 2 has '2,5'"},
      {"2020,2021\n5,6\n", "line 1 ('2020,2021') may be names of columns or data; use --header or --no-header"},
      {"land,2020,2021\nPeru,5,6\n", "--header"},
      {"0,1\n0.5,1.5\n", "--header"},
      {",0,1\n0,5,6\n", "--header"},
      {"400,410\n" + repeated("0.5,1.5\n", 5), "--header"},
      {"0,1,2\n9,4,7\n", "--header"},
      {"name,1,2,3\nBob,9,4,7\n", "--header"},
      {"x,2\n3,4\n", "--header"},
      {"Sales\n1,2\n", "use --skip-lines 1 if it is a title, or --delimiter ';'"},
      {"Sales,\n2020,2021\n5,6\n", "or --skip-lines 0"},
      {"a\n1\n\n2\n", "line 3 is blank, which in a table of one column may be a missing value; use --empty-rows"},
      {"a\r\n\r\n1\r\n", "line 2 is blank"},
      {"a,b\nkg,m\n1,2\n", "line 2 has 'kg' in column 1 ('a')"},
      {"a,b\n\"x\ny\",1\nz,2\nw,#DIV/0!\n", "line 5 has '#DIV/0!' in column 2 ('b'), which otherwise holds numbers"},
      {repeated("1,2\n", 500) + "1,1_0\n", "line 501 has '1_0'"},
      {"k,n\nA,1\nB,2\nTotal,3\n", "line 4 has 'Total' in column 1 ('k'), so the last row may be a footer"},
      {"k,n\nA,1\nTotal,1\n,\n\n", "use --skip-footer 2, or --skip-footer 0"},
      {"1,2\n3,?\n5,6\n", "name it with --missing"},
  });
  check_read({
      {"a,b\n1,\"1,234\"\n", R"(int64x2 1 1234 ["a","b"])", {.csv = {.decimal = '.'}}},
      {"a,b\n1,\"1,234\"\n", R"(float64x2 1 1.234 ["a","b"])", {.csv = {.decimal = ','}}},
      {"1;1.234\n", "int64x2 1 1234", {.csv = {.decimal = ','}}},
      {"2020,2021\n5,6\n", R"(int64x2 5 6 ["2020","2021"])", {.csv = {.header = true}}},
      {"2020,2021\n5,6\n", "int64x2 2020 2021 5 6", {.csv = {.header = false}}},
      {"Sales\n1,2\n", "int64x2 1 2", {.csv = {.skip_lines = 1}}},
      {"Sales\n1,2\n", R"(float64x1 1.2 ["Sales"])", {.csv = {.delimiter = ';'}}},
      {"Sales\n1,2\n", R"(float64x1 1.2 ["Sales"])", {.csv = {.decimal = ','}}},
      {"k,n\nA,1\nTotal,1\n,\n\n", R"(int64x1 1 ["n"] and str 'k')", {.csv = {.skip_footer = 2}}},
      {"k,n\nA,1\nTotal,1\n", R"(int64x1 1 1 ["n"] and str 'k')", {.csv = {.skip_footer = 0}}},
      {"1,2\n\n\"Source: us\n", "int64x2 1 2", {.csv = {.skip_footer = 1}}},
      {"?,2\n3,-999\n?,?\n", "float64x2 nan 2 3 nan nan nan", {.csv = {.missing = {"?", "-999"}}}},
      {"\na\n1\n\n2\n", R"(float64x1 1 nan 2 ["a"])", {.csv = {.empty_rows = EmptyRows::nan}}},
      {"\n1\n \n2\n\n", "float64x1 nan 1 nan 2 nan", {.csv = {.empty_rows = EmptyRows::nan}}},
      {"a\n1\n\n2\n", R"(int64x1 1 2 ["a"])", {.csv = {.empty_rows = EmptyRows::skip}}},
      {",\na,b\n1,2\n,\n\n", R"(float64x2 1 2 nan nan ["a","b"])", {.csv = {.empty_rows = EmptyRows::nan}}},
      {"1,2\n,\n3,4\n", "int64x2 1 2 3 4", {.strict = true, .csv = {.empty_rows = EmptyRows::skip}}},
      {"987\n1.200\n", "int64x1 987 1200", {.csv = {.decimal = ','}}},
      {"a;b\n", R"(int64x2  ["a","b"])", {.csv = {.header = true}}},
  });
}

TEST_CASE_FIXTURE(CsvFixture, "a table from R has its header, with or without a cell above the rows' names") {
  const char* const clean = R"(float64x2 1.5 2 3 4 ["a","b"] without 'column 1')";
  const char* const named = R"(float64x2 1.5 2 3 4 ["a","b"] and str 'index')";
  check_read({
      {"\"\",\"a\",\"b\"\n\"1\",1.5,2\n\"2\",3,4\n", clean},
      {"\"\";\"a\";\"b\"\n\"x\";1,5;2\n\"y\";3;4\n", named},
      {"\"a\" \"b\"\n\"1\" 1.5 2\n\"2\" 3 4\n", clean},
      {"\"a\" \"b\"\n\"Mazda RX4\" 1.5 2\n\"Fiat 128\" 3 4\n", named},
      {"\"a\",\"b\"\n\"7\",1.5,2\n\"3\",3,4\n", R"(float64x2 1.5 2 3 4 ["a","b"] and int64 'index')"},
      {"a\tb\nLYZ\t1.5\t2\nGNLY\t3\t4\n", named},
      {"a b\n1 1.5 2\n2 3 4\n", clean},
      {"\"x\"\n\"1\" 5\n\"2\" 6\n", R"(int64x1 5 6 ["x"] without 'column 1')"},
      {"1.5  2\t\"a b\"\n3    4\t\"c d\"\n", "float64x2 1.5 2 3 4 and str 'column3'"},
  });
  check_all_refused<Corrupt>({{"a,b\n1,5,2\n2,5,3\n", "has 3 cells, but line 1 has 2"}});
  check_all_refused<InvalidArgument>({{"x,,y\nA,1,B\n", "--header"}});
}

TEST_CASE_FIXTURE(CsvFixture, "a row of units never passes for the header") {
  const char* const message = "below the names and a row of units";
  check_all_refused<InvalidArgument>({
      {"id,t,x,y,z\n,,-,-,\n1,2,3,4,5\n", message},
      {"t,x,y\ns,m,\n1,2,3\n4,5,7\n", message},
      {",x,y\ns,m,m\n1,2,3\n", message},
      {"x,y,\nm,,\n1,2,3\n", message},
      {"Run 7\nt,x,y\ns,m,\n1,2,3\n", "--skip-lines 1"},
  });
}

TEST_CASE_FIXTURE(CsvFixture, "a footer is noticed by its label or by its arithmetic") {
  const std::string table = "k,x,y\nA,3,10\nB,4,25\nC,9,12\n";
  for (const std::string label : {"All", "Average", "MEAN:", "Grand Total", "Total (all regions)", "Mittelwert"}) {
    check_all_refused<InvalidArgument>({{table + label + ",1,1\n", "line 5 has '" + label + "' in column 1"}});
  }
  check_all_refused<InvalidArgument>({
      {table + "Total,16,47\nAverage,5,15\nMax,9,25\n", "the last rows may be a footer; use --skip-footer 3,"},
      {table + ",16,47\n", "line 5 has the sums of the rows above it"},
      {table + "Razem,16,47\n", "--skip-footer 1"},
      {table + "Ø,5.33,15.67\n", "line 5 has the means"},
      {"x;y\n1,25;7\n2,7;9\n3,95;16\n", "the sums"},
      {"x\n12.5\n7.25\n3.1\n22.85\n", "the sums"},
  });
  check_read({
      {table + ",16,47\n", R"(int64x2 3 10 4 25 9 12 ["x","y"] and str 'k')", {.csv = {.skip_footer = 1}}},
      {"x,y\n3,10\n4,25\n7,35\n", R"(int64x2 3 10 4 25 7 35 ["x","y"])", {.csv = {.skip_footer = 0}}},
      {"k,n\nAl,1\nMax,5\n", R"(int64x1 1 5 ["n"] and str 'k')"},
      {",n\ncount,2\nmean,5\nstd,1\n", R"(int64x1 2 5 1 ["n"] and str 'index')"},
      {"x,y\n1,10\n2,20\n3,30\n", R"(int64x2 1 10 2 20 3 30 ["x","y"])"},
      {"0\n1\n2\n3\n", "int64x1 0 1 2 3"},
      {"0\n1\n0\n1\n2\n", "int64x1 0 1 0 1 2"},
  });
}

TEST_CASE_FIXTURE(CsvFixture, "a header of wavelengths is not taken for counts") {
  for (const char* text : {"400,450,500\n12,30,7\n", "400,450,500\n10,20,30\n11,21,31\n", "400,450,500\n520,380,610\n",
                           "412,443,490,555\n1,5,7,9\n4,6,8,12\n", "500;450,5;401\n7;9;2\n", "400,450\n7,10\n12,3\n",
                           "sample,400,450,500\nA,5000,6000,9000\n", "1.5,2,2.5,3,3.5\n7,2,9,4,4\n"}) {
    check_all_refused<InvalidArgument>({{text, "use --header or --no-header"}});
  }
  check_read({{"400,450,500\n12,30,7\n", R"(int64x3 12 30 7 ["400","450","500"])", {.csv = {.header = true}}},
              {"100,200,300\n110,190,320\n", "int64x3 100 200 300 110 190 320"},
              {"100,200,300\n400,500,600\n", "int64x3 100 200 300 400 500 600"},
              {"1,2,3\n10,20,30\n", "int64x3 1 2 3 10 20 30"},
              {"2,4,6\n1,9,3\n", "int64x3 2 4 6 1 9 3"}});
}

TEST_CASE_FIXTURE(CsvFixture, "a column of numbers is not cut in two by a guessed delimiter") {
  check_all_refused<InvalidArgument>({
      {"1,5\n2,25\n-3,75\n",
       "line 1 ('1,5') may be 2 numbers or one, and so may every row; use --delimiter ',' for 2 columns, or --decimal "
       ", for one"},
      {"1,5\n2,5\n3,5\n", "--decimal ,"},
      {"12,50\n3,00\n", "--decimal ,"},
      {"1.234,5\n17,25\n", "--decimal ,"},
      {"1,200\n3,450\n", "--delimiter ';' with --decimal , or --decimal ."},
      {"1,000,000\n2,500,000\n", "may be 3 numbers or one"},
      {"1 200\n3 450\n", "use --delimiter ' ' for 2 columns, or --delimiter ';' for one"},
      {"unit price\n1 200,5\n3 450,25\n", "--delimiter ';'"},
      {"price\n1 200\n950\n", "--delimiter ';' if the spaces below are inside numbers"},
  });
  check_all_refused<Corrupt>({{"1,5\n2\n", "--decimal , reads each row as one number"}});
  check_read({
      {"1,5\n2,25\n", "float64x1 1.5 2.25", {.csv = {.decimal = ','}}},
      {"1,5\n2,25\n", "int64x2 1 5 2 25", {.csv = {.delimiter = ','}}},
      {"1,5\n2,25\n", "int8x2 1 5 2 25", {.dtype = DType::int8}},
      {"1 200\n950\n", "int64x1 1200 950", {.csv = {.delimiter = ';'}}},
      {"a;b\n1 200,5;3\n", R"(float64x2 1200.5 3 ["a","b"])"},
      {"a,b\n1,5\n2,25\n", R"(int64x2 1 5 2 25 ["a","b"])"},
      {"1,2\n3,4\n", "int64x2 1 2 3 4"},
      {"10,20\n30,40\n", "int64x2 10 20 30 40"},
      {"7,0\n3,1\n", "int64x2 7 0 3 1"},
      {"1,5\n2,30\n", "int64x2 1 5 2 30"},
      {"1,5\n2,-3\n", "int64x2 1 5 2 -3"},
      {"1, 5\n2, 7\n", "int64x2 1 5 2 7"},
      {"1 200\n3 45\n", "int64x2 1 200 3 45"},
      {"255 128 100\n200 150 120\n", "int64x3 255 128 100 200 150 120"},
  });
}

TEST_CASE_FIXTURE(CsvFixture, "a malformed file is refused by its line") {
  check_all_refused<Corrupt>({
      {"1,2\n3\n", "line 2 ('3') has 1 cell, but line 1 has 2"},
      {"a,b\n1,2\n3,4,5\n", "line 3 ('3,4,5') has 3 cells, but line 1 has 2"},
      {repeated("1,2\n", 200) + "Source: us\n", "--skip-footer 1 ends the table above line 201"},
      {"1,x\n2,\"y\n3,z\n", "the quote that opens in the row on line 2 is never closed"},
      {"1,\"x\"y\n2,z\"\n", "line 1 has 'y' after a closing quote"},
      {"a,b\n1,caf\xE9\n", "line 2 is not valid utf-8; name the file's encoding with --encoding"},
      {repeated("1,2\n", 20000) + "1,\xC3", "line 20001 is not valid utf-8"},
  });
  check_all_refused<Unsupported>({
      {"", "it has no rows"},
      {"a,b\n", "no rows below line 1"},
      {repeated("1,", 500'000) + "1\n", "more than the limit of 500000 cells", {.csv = {.delimiter = ','}}},
      {std::string((16 << 20) + 1, '1'), "line 1 is longer than the limit of 16 MiB"},
  });
  check_all_refused<InvalidArgument>({
      {"1\n", "--encoding 'klingon' is not known", {.csv = {.encoding = "klingon"}}},
      {"1\n", "--delimiter cannot be", {.csv = {.delimiter = '"'}}},
      {"1\n", "--decimal must be", {.csv = {.decimal = ';'}}},
      {"1\n", "--skip-footer cannot be negative", {.csv = {.skip_footer = -1}}},
      {"1\n", "--skip-lines cannot be negative", {.csv = {.skip_lines = -1}}},
  });
}

TEST_CASE_FIXTURE(CsvFixture, "no number is changed silently") {
  CHECK(values_of(imported("9007199254740993,-9223372036854775808\n", {.format = "csv"})) ==
        Integers{9007199254740993, INT64_MIN});
  CHECK(values_of(imported("9007199254740993.0,1e3\n", {.format = "csv", .dtype = DType::int64})) ==
        Integers{9007199254740993, 1000});
  // By way of a double, this would land on a tie and round down.
  CHECK(imported("1.00000005960464478\n", {.format = "csv", .dtype = DType::float32}).read().item<float>() ==
        1 + 0x1p-23F);
  check_all_refused<InvalidArgument>({
      {"0.5,9007199254740993\n", "line 1 has '9007199254740993' in column 2, which float64 would round"},
      {"18446744073709551615\n", "--dtype uint64"},
      {"1e999\n", "which float64 cannot hold"},
      {"1e39\n", "which float32 cannot hold", {.dtype = DType::float32}},
      {"1\n256\n", "line 2 has '256' in column 1, which uint8 cannot hold", {.dtype = DType::uint8}},
      {"-1\n", "which uint64 cannot hold", {.dtype = DType::uint64}},
      {"1.5\n", "which int64 cannot hold", {.dtype = DType::int64}},
      {"1,NA\n", "which int32 cannot hold", {.dtype = DType::int32}},
  });
  check_read({
      {"18446744073709551616,-0,1e-999,-1e-99999,5e-324\n", "float64x5 1.8446744073709552e+19 -0 0 -0 5e-324"},
      {"0.5,9007199254740993\n", "float64x2 0.5 9007199254740992", {.dtype = DType::float64}},
      {"300,-1e99999,1.9,NA\n", "int8x4 127 -128 1 0", {.dtype = DType::int8, .cast = Cast::saturate}},
  });
}

TEST_CASE_FIXTURE(CsvFixture, "characters and line ends may lie across blocks") {
  for (std::size_t shift = 0; shift < 7; ++shift) {
    const std::string text = std::string(shift, ' ') + repeated("\u22121\r\n", 12000) + "\u22122\r\n";
    Integers expected(12000, -1);
    expected.push_back(-2);
    CHECK(values_of(imported(text, {.format = "csv", .shape = {12001}})) == expected);
  }
}

TEST_CASE_FIXTURE(CsvFixture, "the reader gives any box, and notices a file that changes") {
  const auto reader = formats::csv_format().open(file("t.csv", "a,b\n1,2\n3,4\n5,6\n"), {});
  CHECK(reader->read(0, {{1, 1}, {2, 1}}).to_vector<std::int64_t>() == Integers{4, 6});
  CHECK(reader->read(0, {{0, 0}, {1, 2}}).to_vector<std::int64_t>() == Integers{1, 2});
  for (const char* text : {"a,b\n1,2\n", "a,b\n1,2\n3,x\n5,6\n", "a,b\n1,2\n3\n5,6\n"}) {
    write_file(folder / "t.csv", text);
    check_fails<Corrupt>("the file changed", [&] { (void)reader->read(0, {{0, 0}, {3, 2}}); });
  }
}

}  // namespace tstore::testing
