// Files that ND4J and DL4J wrote, against the values listed beside them.
#include <cmath>
#include <nlohmann/json.hpp>
#include <sstream>

#include <tstore/nd4j.hpp>

#include "tests/formats/java_files.hpp"
#include "tests/formats/shared_data.hpp"

namespace tstore::testing {
namespace {

using Json = nlohmann::json;

const Path nd4j_folder = shared_data_folder() / "fixtures/nd4j";
const Path stats_folder = shared_data_folder() / "fixtures/dl4j-stats";

/// Null, after saying so, where the fixtures are absent.
Json expected_in(const Path& folder) {
  if (status_of(folder)) return Json::parse(read_file(folder / "expected.json"));
  fmt::print("skipped: no fixtures at {}\n", folder.native());
  return nullptr;
}

void check_array(const Tensor& tensor, const Json& expected) {
  const std::map<std::string, std::string> dtypes{{"DOUBLE", "float64"}, {"FLOAT", "float32"},     {"HALF", "float16"},
                                                  {"LONG", "int64"},     {"INT", "int32"},         {"SHORT", "int16"},
                                                  {"UBYTE", "uint8"},    {"BYTE", "int8"},         {"BOOL", "bool"},
                                                  {"UINT16", "uint16"},  {"BFLOAT16", "bfloat16"}, {"UINT32", "uint32"},
                                                  {"UINT64", "uint64"},  {"COMPRESSED", "float32"}};
  CHECK(std::string(to_string(tensor.dtype())) == dtypes.at(expected.at("dataType")));
  CHECK(tensor.shape() == Shape(expected.at("shape").get<Integers>()));
  CHECK(tensor.attrs().at("nd4j.order") == expected.at("order").dump());
  const Json& values = expected.at("valuesRowMajor");
  if (kind_of(tensor.dtype()) == DTypeKind::floating) {
    CHECK(tensor.read().to_vector<double>() == values.get<std::vector<double>>());
  } else if (tensor.dtype() == DType::uint64) {
    CHECK(tensor.read().to_vector<std::uint64_t>() == values.get<std::vector<std::uint64_t>>());
  } else {
    CHECK(values_of(tensor) == values.get<Integers>());
  }
}

template <class Enum>
Enum enum_of(const Json& name, const Names& names) {
  return static_cast<Enum>(std::ranges::find(names, name.get<std::string>()) - names.begin());
}

dl4j::StatType stat_type_of(const Json& entry) {
  return enum_of<dl4j::StatType>(entry.at("statType"), {"Parameters", "Gradients", "Updates", "Activations"});
}

double number_of(const Json& value) {
  return value.is_string() ? std::stod(value.get<std::string>()) : value.get<double>();
}

dl4j::ParameterStats stats_from(const Json& entry) {
  dl4j::ParameterStats stats{entry.at("learningRate")};
  for (const Json& item : entry.at("summaryStat")) {
    const auto type = enum_of<dl4j::SummaryType>(item.at("summaryType"), {"Mean", "Stdev", "MeanMagnitude"});
    stats.summaries.push_back({stat_type_of(item), type, number_of(item.at("value"))});
  }
  for (const Json& item : entry.at("histograms")) {
    stats.histograms.push_back({stat_type_of(item), number_of(item.at("minValue")), number_of(item.at("maxValue")),
                                item.at("nBins"), item.at("histogramCounts")});
  }
  return stats;
}

dl4j::Update update_from(const Json& fields) {
  dl4j::Update update{.time = fields.at("time"),
                      .delta_time = fields.at("deltaTime"),
                      .iteration_count = fields.at("iterationCount"),
                      .fields_present = fields.at("fieldsPresent"),
                      .stats_collection_duration = fields.at("statsCollectionDuration"),
                      .score = number_of(fields.at("score")),
                      .param_names = fields.at("paramNames"),
                      .layer_names = fields.at("layerNames"),
                      .session_id = fields.at("sessionID"),
                      .type_id = fields.at("typeID"),
                      .worker_id = fields.at("workerID"),
                      .data_set_metadata_class_name = fields.at("dataSetMetaDataClassName")};
  const Names memory_types{"JvmCurrent", "JvmMax", "OffHeapCurrent", "OffHeapMax", "DeviceCurrent", "DeviceMax"};
  for (const Json& item : fields.at("memoryUse")) {
    update.memory_use.push_back(
        {enum_of<dl4j::MemoryType>(item.at("memoryType"), memory_types), item.at("memoryBytes")});
  }
  for (const Json& item : fields.at("performance")) {
    update.performance.push_back({item.at("totalRuntimeMs"), item.at("totalExamples"), item.at("totalMinibatches"),
                                  item.at("examplesPerSecond"), item.at("minibatchesPerSecond")});
  }
  for (const Json& item : fields.at("gcStats")) {
    update.gc_stats.push_back({item.at("deltaGCCount"), item.at("deltaGCTimeMs"), item.at("gcName")});
  }
  for (const Json& item : fields.at("perParameterStats")) update.per_parameter_stats.push_back(stats_from(item));
  for (const std::string& hex : fields.at("dataSetMetaDataBytesHex").get<Names>()) {
    auto& bytes = update.data_set_metadata.emplace_back();
    for (std::size_t at = 0; at < hex.size(); at += 2) {
      bytes.push_back(static_cast<std::int8_t>(std::stoi(hex.substr(at, 2), nullptr, 16)));
    }
  }
  return update;
}

}  // namespace

TEST_CASE("every ND4J fixture imports with its values, and one in the current format exports to its own bytes") {
  const Json all = expected_in(nd4j_folder);
  if (all.is_null()) return;
  int identical = 0;
  for (const auto& item : all.items()) {
    const Path path = nd4j_folder / item.key();
    const Json& expected = item.value();
    INFO(path.native());
    const FilesFixture fixture;
    check_truncations(fixture, item.key(), read_file(path));
    import_file(fixture.store, path);
    if (expected.contains("zipEntries")) {
      CHECK(fixture.store.keys() == Names{"coefficients", "updaterState"});
      for (const std::string& name : fixture.store.keys()) {
        check_array(fixture.store[name], expected.at("zipEntries").at(name + ".bin"));
      }
      continue;
    }
    check_array(fixture.store[path.stem().native()], expected);
    export_file(fixture.store, fixture.folder / "out.bin");
    const std::string exported = read_file(fixture.folder / "out.bin");
    check_array(fixture.imported(exported), expected);
    if (expected.at("allocationMode") == "MIXED_DATA_TYPES" && !expected.contains("codec")) {
      CHECK(exported == read_file(path));
      ++identical;
    }
  }
  CHECK(identical == 17);
}

TEST_CASE("the lossy codecs write the payloads that ND4J's own converters wrote") {
  const Json all = expected_in(nd4j_folder);
  if (all.is_null()) return;
  for (const std::string codec : {"float16", "float8", "int16", "int8", "uint8"}) {
    const std::string name = "harness-legacy-" + codec + ".bin";
    const Json& expected = all.at(name);
    const std::string bytes = read_file(nd4j_folder / name);
    std::ostringstream written;
    write_nd4j(written, Buffer::wrap(expected.at("encoderInput").get<std::vector<float>>()), codec);
    CHECK(written.str().ends_with(bytes.substr(bytes.size() - expected.at("compressedBytes").get<std::size_t>())));

    std::istringstream stream(bytes);
    CHECK(read_nd4j(stream).to_vector<std::int64_t>() == expected.at("shapeInfo").get<Integers>());
    CHECK(read_nd4j(stream).to_vector<double>() == expected.at("valuesRowMajor").get<std::vector<double>>());
  }
}

TEST_CASE_FIXTURE(FilesFixture, "every Update fixture is what its listed values encode to, and what it decodes to") {
  const Json all = expected_in(stats_folder);
  if (all.is_null()) return;
  int updates = 0;
  for (const auto& item : all.items()) {
    if (!item.value().contains("iterationCount")) continue;
    INFO(item.key());
    const std::string bytes = read_file(stats_folder / item.key());
    const std::string unpadded = bytes.substr(0, 8 + item.value().at("encodedLength").get<std::size_t>());
    CHECK(message_of(update_from(item.value())) == unpadded);
    const dl4j::UpdateDecoder update(bytes_of(bytes));
    CHECK(update.encoded_length() == unpadded.size() - 8);
    CHECK(message_of(update.to_update()) == unpadded);
    check_truncations(*this, item.key(), bytes, unpadded.size());
    import_file(store, stats_folder / item.key(), {.prefix = item.key()});
    ++updates;
  }
  CHECK(updates == 8);
}

TEST_CASE_FIXTURE(FilesFixture, "the real training run gives its 93 updates") {
  const Json all = expected_in(stats_folder);
  if (all.is_null()) return;
  import_file(store, file("run", gunzipped(stats_folder / "real-mapdb-stats.dl4j.gz")));
  const dl4j::Update last = update_from(all.at("real-update-iter930.sbe"));
  const std::string run = last.session_id + "/" + last.worker_id + "/";
  for (const std::string& name : store.keys()) CHECK(store[name].shape()[0] == 93);
  for (std::int64_t row = 0; const Json& update : all.at("real-mapdb-stats.dl4j.gz").at("updates")) {
    CHECK(store[run + "iteration"].read({row}).item<int>() == update.at("iterationCount").get<int>());
    CHECK(store[run + "time"].read({row}).item<std::int64_t>() == update.at("time").get<std::int64_t>());
    CHECK(store[run + "score"].read({row++}).item<double>() == update.at("score").get<double>());
  }
  CHECK(store[run + "gc/PS Scavenge/count"].read({Slice{0, 2}}).to_vector<int>() == std::vector{-1, 0});
  for (std::size_t i = 0; i < last.param_names.size(); ++i) {
    const std::string owner = run + "parameters/" + last.param_names[i];
    const dl4j::ParameterStats& stats = last.per_parameter_stats[i];
    CHECK(store[owner + "/learning_rate"].read({92}).item<float>() == stats.learning_rate);
    CHECK(store[owner + "/parameters/stdev"].read({92}).item<double>() == stats.summaries[1].value);
    CHECK(store[owner + "/gradients/histogram"].read({92}).to_vector<std::uint32_t>() == stats.histograms[1].counts);
  }
}

TEST_CASE_FIXTURE(FilesFixture, "DL4J's SQLite storage and its other messages are refused") {
  if (expected_in(stats_folder).is_null()) return;
  check_refused<Unsupported>("a", read_file(stats_folder / "gen-j7.sqlite"), "J7FileStatsStorage");
  check_refused<Unsupported>("a", read_file(stats_folder / "real-static-info.sbe"), "'StaticInfo'", {.strict = true});
  check_refused<Unsupported>("a", read_file(stats_folder / "real-storage-metadata.sbe"),
                             "no array that tstore can store");
}

}  // namespace tstore::testing
