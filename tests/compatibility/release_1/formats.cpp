// Import, export and the messages of other programs, as the first release offers them.
#include <fstream>
#include <sstream>

#include <doctest/doctest.h>
#include <tstore/formats.hpp>
#include <tstore/memory_dump.hpp>
#include <tstore/nd4j.hpp>
#include <tstore/training_stats.hpp>

#include "tests/support/scratch_folder.hpp"

namespace {

using namespace tstore;
using namespace tstore::dl4j;
using Ints = std::vector<std::int32_t>;
using Names = std::vector<std::string>;

TEST_CASE("import and export") {
  const testing::ScratchFolder folder;
  const auto ignore_progress = [](std::uint64_t, std::uint64_t) {};
  const auto refuse_warning = [](const std::string& warning) { FAIL(warning); };
  std::ofstream(folder / "table.txt") << "title\na;b\n1,5;2\n;\n3;?\nend\n";
  const ImportOptions options{.name = "table",
                              .prefix = "",
                              .format = "csv",
                              .dtype = DType::uint8,
                              .cast = Cast::saturate,
                              .shape = {2, 2},
                              .storage = Storage::chunked,
                              .chunks = Chunking::rows,
                              .codec = "gzip",
                              .constant = true,
                              .append = false,
                              .overwrite = true,
                              .strict = false,
                              .progress = ignore_progress,
                              .warn = refuse_warning,
                              .csv = CsvOptions{.delimiter = ';',
                                                .decimal = ',',
                                                .header = true,
                                                .skip_lines = 1,
                                                .encoding = "latin1",
                                                .skip_footer = 1,
                                                .missing = {"?"},
                                                .empty_rows = EmptyRows::skip}};
  const Transfer imported = import_files(folder / "store", {folder / "table.txt"}, options, OpenOptions{.threads = 1});
  CHECK((imported.names == Names{"table"} && imported.bytes > 0));
  const Store store = Store::open(folder / "store", {.mode = Mode::read_write});
  CHECK(store["table"].read().to_vector<std::int32_t>() == Ints{1, 2, 3, 0});

  export_file(store, folder / "out.bin",
              ExportOptions{.names = {"table"},
                            .slice = {Slice{.step = -1}},
                            .dtype = DType::uint16,
                            .cast = Cast::checked,
                            .format = "raw",
                            .force = true,
                            .progress = ignore_progress,
                            .warn = refuse_warning});
  for (const Order order : {Order::c, Order::fortran}) {
    const RawOptions raw{.offset = 2, .byte_order = std::endian::big, .order = order};
    import_file(store, folder / "out.bin", {.dtype = DType::uint16, .shape = {3}, .overwrite = true, .raw = raw});
    CHECK(store["out"].read().to_vector<std::int32_t>() == Ints{0, 256, 512});
  }
  export_file(store.snapshot(), folder / "all.npz");
  CHECK(import_files(store, {folder / "all.npz"}, {.prefix = "copy/"}).names == Names{"copy/out", "copy/table"});

  std::ofstream(folder / "gaps.csv") << "1\n\n2\n";
  import_file(store, folder / "gaps.csv", {.csv = {.empty_rows = EmptyRows::nan}});
  CHECK(store["gaps"].size() == 3);
}

TEST_CASE("ND4J's buffers") {
  std::stringstream stream;
  write_nd4j(stream, Buffer::wrap(Ints{1, 2}));
  write_nd4j(stream, Buffer::wrap(Ints{3}), "gzip");
  CHECK(read_nd4j(stream).to_vector<std::int32_t>() == Ints{1, 2});
  CHECK(read_nd4j(stream).to_vector<std::int32_t>() == Ints{3});
}

TEST_CASE("memory dumps") {
  const std::vector<BinSummary> bins{{.bin = 1, .total_bytes_in_use = 512}};
  const std::vector<MemoryDump> dumps{{.allocator_name = "gpu",
                                       .bins = bins,
                                       .chunks = {{.op_name = "add"}},
                                       .samples = {MemorySample{.action_count = 1, .size = 512}},
                                       .stats = {.num_allocs = 1}}};
  CHECK(parse_memory_dump(to_protobuf(dumps[0])) == dumps[0]);
  CHECK(parse_bin_summary(to_protobuf(bins[0])) == bins[0]);
  CHECK(parse_delimited_memory_dumps(to_delimited_protobuf(dumps)) == dumps);
  CHECK(parse_delimited_bin_summaries(to_delimited_protobuf(bins)) == bins);
}

TEST_CASE("DL4J's updates") {
  const Histogram histogram{
      .stat_type = StatType::gradients, .min_value = -1, .max_value = 1, .n_bins = 2, .counts = {3, 4}};
  const Summary summary{.stat_type = StatType::parameters, .summary_type = SummaryType::mean, .value = 0.25};
  const std::vector<std::byte> message = encode(Update{
      .time = 1,
      .delta_time = 2,
      .iteration_count = 3,
      .fields_present = mask_of(Present::score),
      .stats_collection_duration = 4,
      .score = 0.5,
      .memory_use = {MemoryUse{.type = MemoryType::jvm_max, .bytes = 5}},
      .performance = {Performance{.total_runtime_ms = 6,
                                  .total_examples = 7,
                                  .total_minibatches = 8,
                                  .examples_per_second = 9,
                                  .minibatches_per_second = 10}},
      .gc_stats = {GcStats{.delta_count = 11, .delta_time_ms = 12, .name = "young"}},
      .param_names = {"0_W"},
      .layer_names = {},
      .per_parameter_stats = {ParameterStats{.learning_rate = 0.5, .summaries = {summary}, .histograms = {histogram}}},
      .data_set_metadata = {{1, 2}},
      .session_id = "run",
      .type_id = "type",
      .worker_id = "worker",
      .data_set_metadata_class_name = "class"});

  const UpdateDecoder update(message);
  CHECK((update.time() == 1 && update.delta_time() == 2 && update.iteration_count() == 3 && update.score() == 0.5));
  CHECK((update.fields_present() == 1 && update.has(Present::score) && update.stats_collection_duration() == 4));
  CHECK(((*update.memory_use().begin()).bytes == 5 && (*update.performance().begin()).total_examples == 7));
  CHECK((*update.param_names().begin() == "0_W" && update.layer_names().empty()));
  const GcStatsView gc = *update.gc_stats().begin();
  CHECK((gc.delta_count == 11 && gc.delta_time_ms == 12 && gc.name == "young"));
  const ParameterStatsView stats = *update.per_parameter_stats().begin();
  const HistogramView seen = *stats.histograms.begin();
  CHECK((stats.learning_rate == 0.5 && (*stats.summaries.begin()).value == 0.25 && seen.n_bins == 2));
  CHECK((seen.stat_type == StatType::gradients && seen.min_value == -1 && seen.max_value == 1));
  Group<std::uint32_t>::Iterator count = seen.counts.begin();
  CHECK(*count++ == 3);
  CHECK((*count == 4 && seen.counts.acting_block_length() == 4));
  CHECK(++count == seen.counts.end());
  CHECK((update.data_set_metadata().size() == 1 && update.data_set_metadata_class_name() == "class"));
  CHECK((update.session_id() == "run" && update.type_id() == "type" && update.worker_id() == "worker"));
  CHECK(to_string(update).find("young") != std::string::npos);

  const UpdateDecoder body(std::span<const std::byte>(message).subspan(message_header_bytes),
                           update.acting_block_length(), update.acting_version());
  CHECK(body.encoded_length() == message.size() - message_header_bytes);
  CHECK(encode(body.to_update()) == message);
  CHECK(to_string(MemoryType::jvm_max) == "jvm_max");
  CHECK(to_string(StatType::updates) == "updates");
  CHECK(to_string(SummaryType::stdev) == "stdev");
}

template <class... Enumerators>
constexpr bool count_up_from(int first, Enumerators... enumerators) {
  return ((static_cast<int>(enumerators) == first++) && ...);
}

static_assert(std::forward_iterator<Group<Summary>::Iterator>);
static_assert(schema_id == 1 && schema_version == 0 && update_template_id == 2 && update_block_length == 32);
static_assert(group_header_bytes == 4 && text_header_bytes == 4 && text_encoding == "UTF-8");
static_assert(max_group_size == 65534 && max_text_bytes == 1 << 30);
static_assert(FieldLimits<std::int8_t>::null == -128 && FieldLimits<std::int8_t>::min == -127 &&
              FieldLimits<std::uint32_t>::max == 4'294'967'293);

namespace memory_types {
using enum MemoryType;
static_assert(count_up_from(0, jvm_current, jvm_max, off_heap_current, off_heap_max, device_current, device_max));
}  // namespace memory_types
static_assert(count_up_from(0, StatType::parameters, StatType::gradients, StatType::updates, StatType::activations));
static_assert(count_up_from(0, SummaryType::mean, SummaryType::stdev, SummaryType::mean_magnitude));
static_assert(count_up_from(255, MemoryType::null) && count_up_from(255, StatType::null) &&
              count_up_from(255, SummaryType::null));

namespace bits {
using enum Present;
static_assert(count_up_from(0, score, memory_use, performance, garbage_collection, histogram_parameters,
                            histogram_gradients, histogram_updates, histogram_activations, mean_parameters,
                            mean_gradients, mean_updates, mean_activations, stdev_parameters, stdev_gradients,
                            stdev_updates, stdev_activations, mean_magnitude_parameters, mean_magnitude_gradients,
                            mean_magnitude_updates, mean_magnitude_activations, learning_rates, data_set_metadata));
}  // namespace bits

namespace fields {
using enum FieldId;
static_assert(count_up_from(1, time, delta_time, iteration_count, fields_present, stats_collection_duration, score));
static_assert(count_up_from(100, memory_use, memory_type, memory_bytes));
static_assert(count_up_from(200, performance, total_runtime_ms, total_examples, total_minibatches, examples_per_second,
                            minibatches_per_second));
static_assert(count_up_from(300, gc_stats, delta_gc_count, delta_gc_time_ms));
static_assert(count_up_from(350, param_names, layer_names));
static_assert(count_up_from(400, per_parameter_stats, learning_rate, summary_stat, summary_stat_type, summary_type,
                            summary_value, histograms, histogram_stat_type, min_value, max_value, n_bins,
                            histogram_counts, bin_count));
static_assert(count_up_from(500, data_set_metadata, metadata_bytes, metadata_byte));
static_assert(count_up_from(1000, gc_name) && count_up_from(1100, param_name, layer_name));
static_assert(count_up_from(1200, session_id, type_id, worker_id) && count_up_from(1300, data_set_metadata_class_name));
}  // namespace fields

}  // namespace
