// Importing DL4J's training statistics as tables.
#include <cmath>

#include "tests/formats/java_files.hpp"
#include "tools/formats/dl4j/table.hpp"

namespace tstore::testing {
namespace {

using namespace dl4j;
using formats::DamagedFile;

Update update_at(std::int32_t iteration) {
  return {.time = 1000L * iteration, .iteration_count = iteration, .session_id = "s", .worker_id = "w"};
}

std::string record_of(const Update& update) { return big_endian<std::int32_t>({2}) + message_of(update); }

std::string floats_of(const Tensor& tensor) {
  std::string text;
  for (const double value : tensor.read().to_vector<double>()) text += fmt::format("{} ", value);
  return text;
}

struct StatsFixture : FilesFixture {
  Names warnings;

  void import(const std::vector<std::string>& contents, ImportOptions options = {}) {
    std::vector<Path> files;
    files.reserve(contents.size());
    for (const std::string& bytes : contents) files.push_back(file(fmt::format("{}.sbe", files.size()), bytes));
    options.warn = [&](const std::string& text) { warnings.push_back(text); };
    import_files(store, files, options);
  }
};

}  // namespace

TEST_CASE_FIXTURE(StatsFixture, "messages make one table in order of time, and what one lacks is not zero") {
  Update full = update_at(2);
  full.fields_present = mask_of(Present::score) | mask_of(Present::learning_rates);
  full.memory_use = {{MemoryType::jvm_max, 0}, {MemoryType::device_max, 5}, {MemoryType::device_max, 6}};
  full.performance = {{1, 2, 3, 0, 4.5}};
  full.gc_stats = {{0, 9, "G1"}};
  full.param_names = {"W", "b"};
  full.layer_names = {"in"};
  full.per_parameter_stats = {
      {0.5, {{StatType::updates, SummaryType::stdev, 0}}, {{StatType::gradients, -1, 1, 2, {0, 4'000'000'000}}}},
      {0},
      {0, {{StatType::activations, SummaryType::mean, 7}}}};
  Update reordered = update_at(3);
  reordered.param_names = {"b", "W"};
  reordered.per_parameter_stats = {
      {}, {0, {{StatType::updates, SummaryType::stdev, 8}}, {{StatType::gradients, -2, 2, 3, {1, 2, 3}}}}};
  import({message_of(reordered), message_of(update_at(1)), message_of(full), message_of(full) + '\0'});

  CHECK(values_of(store["s/w/iteration"]) == Integers{1, 2, 3});
  CHECK(values_of(store["s/w/time"]) == Integers{1000, 2000, 3000});
  CHECK(floats_of(store["s/w/score"]) == "nan 0 nan ");
  CHECK(values_of(store["s/w/memory/jvm_max"]) == Integers{-1, 0, -1});
  CHECK(values_of(store["s/w/memory/device_max"]) == Integers{-1, -1, 5, 6, -1, -1});
  CHECK(values_of(store["s/w/performance/total_examples"]) == Integers{-1, 2, -1});
  CHECK(floats_of(store["s/w/performance/minibatches_per_second"]) == "nan 4.5 nan ");
  CHECK(values_of(store["s/w/gc/G1/count"]) == Integers{-1, 0, -1});
  CHECK(values_of(store["s/w/gc/G1/time_ms"]) == Integers{-1, 9, -1});
  CHECK(floats_of(store["s/w/parameters/W/learning_rate"]) == "nan 0.5 nan ");
  CHECK(floats_of(store["s/w/parameters/b/learning_rate"]) == "nan 0 nan ");
  CHECK(floats_of(store["s/w/parameters/W/updates/stdev"]) == "nan 0 8 ");
  CHECK(floats_of(store["s/w/parameters/W/gradients/histogram_min"]) == "nan -1 -2 ");
  CHECK(values_of(store["s/w/parameters/W/gradients/histogram"]) ==
        Integers{-1, -1, -1, 0, 4'000'000'000, -1, 1, 2, 3});
  CHECK(store.keys("s/w/layers/") == Names{"s/w/layers/in/activations/mean"});
  CHECK(floats_of(store["s/w/layers/in/activations/mean"]) == "nan 7 nan ");
  CHECK(store["s/w/time"].fill_value().item<int>() == -1);
  CHECK(std::isnan(store["s/w/score"].fill_value().item<double>()));
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(StatsFixture, "each worker has its own table, beside other files of the same import") {
  Update other = update_at(5);
  other.worker_id = "v";
  import({message_of(update_at(1)), npy("<i4", "(2,)", counting(2)), message_of(other), message_of(update_at(2))},
         {.prefix = "run/"});
  CHECK(values_of(store["run/s/w/iteration"]) == Integers{1, 2});
  CHECK(values_of(store["run/s/v/iteration"]) == Integers{5});
  CHECK(values_of(store["run/1"]) == Integers{0, 1});
}

TEST_CASE("a table gives any box of a column") {
  formats::Table table;
  for (const Integers& row : {Integers{7, 8, 9}, Integers{1}, Integers{4, 5}}) {
    table.add_row({row[0], 0});
    table.set_list("c", row);
  }
  table.sort();
  Integers window(4);
  table.read(table.columns().at("c"), {{1, 1}, {2, 2}}, window);
  CHECK(window == Integers{5, -1, 8, 9});
}

TEST_CASE_FIXTURE(StatsFixture, "rows never fall out of step silently") {
  Update with_gc = update_at(1);
  with_gc.gc_stats = {{1, 1, "G1"}};
  import({message_of(with_gc)});
  const std::string later = message_of(update_at(2));
  check_refused<InvalidArgument>("a.sbe", later, "cannot be appended", {.append = true});
  check_refused<Exists>("a.sbe", later, "'s/w/gc/G1/count' is not part", {.overwrite = true});
  import({message_of(with_gc), later}, {.overwrite = true});
  CHECK(values_of(store["s/w/gc/G1/count"]) == Integers{1, -1});
}

TEST_CASE_FIXTURE(StatsFixture, "a message that cannot be a row is refused, by the name of its file") {
  const std::string good = message_of(update_at(1));
  check_fails<DamagedFile>("1.sbe': the Update message is cut short", [&] { import({good, good.substr(0, 50)}); });
  check_truncations(*this, "a.sbe", good);
  check_refused<DamagedFile>("a.sbe", good + good, "a file of its own");
  check_refused<DamagedFile>("a.sbe", "not a message", "neither");
  check_refused<DamagedFile>("a.sbe", message_of({.param_names = {"a", "b"}, .per_parameter_stats = {{}}}),
                             "names 2 parameters and 0 layers, but has statistics for 1");
  check_refused<DamagedFile>("a.sbe", message_of({.gc_stats = {{1, 1, "a"}, {2, 2, "a"}}}),
                             "two values for 'gc/a/count'");
  check_refused<DamagedFile>(
      "a.sbe",
      message_of({.param_names = {"a"}, .per_parameter_stats = {{0, {}, {{StatType::updates, 0, 1, 5, {1}}}}}}),
      "5 bins, but 1 counts");
  check_refused<Unsupported>("a.sbe", message_of({.session_id = std::string(401, 's')}), "more than 400 bytes");
  Update wide;
  while (wide.gc_stats.size() < 50'000) wide.gc_stats.push_back({0, 0, std::to_string(wide.gc_stats.size())});
  check_refused<Unsupported>("a.sbe", message_of(wide), "more than 100000 tensors");
  check_refused<Unsupported>("stats.db", std::string("SQLite format 3\0", 16), "the files of FileStatsStorage");
}

TEST_CASE_FIXTURE(StatsFixture, "a MapDB file gives its live updates, linked ones and those on a later index page") {
  MapDb db;
  db.add(1, "\x83 a record of MapDB's own");
  db.add(2, record_of(update_at(4)));
  db.place(record_of(update_at(90)));
  db.set_entry(3, db.place(record_of(update_at(91))) | 4);
  db.set_entry(4, std::uint64_t{0xFFFE} << 48);
  db.set_entry(5, std::uint64_t{0xFFFF} << 48);
  db.set_entry(6, std::uint64_t{3} << 48 | 0xABCDEF00);
  Update large = update_at(2);
  large.param_names = {"W"};
  large.per_parameter_stats = {{0, {}, {{StatType::updates, 0, 1, 40'000, std::vector<std::uint32_t>(40'000, 3)}}}};
  db.add(8, record_of(large));
  db.add(126'962, record_of(update_at(1)));
  db.add(126'963, record_of(update_at(3)));
  std::ignore = file("0.sbe.wal.0", "log");
  import({db.bytes});
  CHECK(values_of(store["s/w/iteration"]) == Integers{1, 2, 3, 4});
  CHECK(store["s/w/parameters/W/updates/histogram"].read({1}).to_vector<int>() == std::vector<int>(40'000, 3));
  REQUIRE(warnings.size() == 1);
  check_mentions(warnings[0], "write-ahead log");
}

TEST_CASE_FIXTURE(StatsFixture, "a damaged MapDB file is refused") {
  MapDb good;
  good.add(1, record_of(update_at(1)));
  const auto damaged = [&](std::string_view part, FunctionRef<void(MapDb&)> change) {
    MapDb db = good;
    change(db);
    check_refused<DamagedFile>("stats", db.bytes, part);
  };
  for (const std::size_t size : {2, 40, 40'000, 1 << 20, (2 << 20) - 1}) {
    damaged("cut short", [&](MapDb& db) { db.bytes.resize(size); });
  }
  damaged("parity", [](MapDb& db) { db.bytes[32885] ^= 1; });
  damaged("claims 1099511627776 records", [](MapDb& db) { db.set_word(32, std::uint64_t{1} << 43); });
  damaged("index ends before record 126963", [](MapDb& db) { db.set_word(32, 130'000 << 3); });
  damaged("record 2 is damaged", [](MapDb& db) { db.set_entry(2, std::uint64_t{100} << 48 | 2 << 20); });
  damaged("in record 2: the Update message is cut short", [](MapDb& db) { db.add(2, record_of({}).substr(0, 60)); });
  damaged("more bytes than the file has", [](MapDb& db) {
    const std::uint64_t piece = db.place(std::string(1000, 'x')) | 8;
    db.set_word(piece & 0xFFFF'FFF0, piece);
    db.set_entry(2, piece);
  });
}

}  // namespace tstore::testing
