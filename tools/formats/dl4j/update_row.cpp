#include "tools/formats/dl4j/update_row.hpp"

#include "mmap/base/text.hpp"

namespace tstore::formats {
namespace {

using namespace dl4j;

template <class Integer>
std::int64_t or_lacking(Integer value) {
  return value == FieldLimits<Integer>::null ? Table::lacking : static_cast<std::int64_t>(value);
}

void add_fixed_fields(Table& table, const UpdateDecoder& update) {
  table.set("iteration", or_lacking(update.iteration_count()));
  table.set("time", or_lacking(update.time()));
  table.set("score", update.has(Present::score) ? update.score() : FieldLimits<double>::null);
  table.set("delta_time", or_lacking(update.delta_time()));
  table.set("stats_collection_duration", or_lacking(update.stats_collection_duration()));
  table.set<std::int64_t>("fields_present", update.fields_present());
}

void add_memory(Table& table, const dl4j::Group<MemoryUse>& uses) {
  std::map<MemoryType, std::vector<std::int64_t>> by_device;
  const auto column = [](MemoryType type) { return fmt::format("memory/{}", to_string(type)); };
  for (const auto& [type, bytes] : uses) {
    if (type == MemoryType::device_current || type == MemoryType::device_max) {
      by_device[type].push_back(or_lacking(bytes));
    } else {
      table.set(column(type), or_lacking(bytes));
    }
  }
  for (const auto& [type, bytes] : by_device) table.set_list(column(type), bytes);
}

void add_performance(Table& table, const Performance& performance) {
  table.set("performance/total_runtime_ms", or_lacking(performance.total_runtime_ms));
  table.set("performance/total_examples", or_lacking(performance.total_examples));
  table.set("performance/total_minibatches", or_lacking(performance.total_minibatches));
  table.set("performance/examples_per_second", performance.examples_per_second);
  table.set("performance/minibatches_per_second", performance.minibatches_per_second);
}

void add_histogram(Table& table, const std::string& owner, const HistogramView& histogram) {
  const std::string column = fmt::format("{}/{}/histogram", owner, to_string(histogram.stat_type));
  if (std::cmp_not_equal(histogram.n_bins, histogram.counts.size())) {
    fail<DamagedFile>("{} has {} bins, but {} counts", quote(column), histogram.n_bins, histogram.counts.size());
  }
  if (histogram.counts.empty()) return;
  std::vector<std::int64_t> counts;
  counts.reserve(histogram.counts.size());
  for (const std::uint32_t count : histogram.counts) counts.push_back(or_lacking(count));
  table.set_list(column, counts);
  table.set(column + "_min", histogram.min_value);
  table.set(column + "_max", histogram.max_value);
}

void add_stats(Table& table, const std::string& owner, const ParameterStatsView& stats) {
  for (const auto& [stat, summary, value] : stats.summaries) {
    table.set(fmt::format("{}/{}/{}", owner, to_string(stat), to_string(summary)), value);
  }
  for (const HistogramView& histogram : stats.histograms) add_histogram(table, owner, histogram);
}

/// Entries belong to names by position, and the order of the names may change from one update to the next.
void add_parameters_and_layers(Table& table, const UpdateDecoder& update) {
  const auto entries = update.per_parameter_stats();
  if (entries.empty()) return;
  if (entries.size() != update.param_names().size() + update.layer_names().size()) {
    fail<DamagedFile>("it names {} parameters and {} layers, but has statistics for {}", update.param_names().size(),
                      update.layer_names().size(), entries.size());
  }
  auto entry = entries.begin();
  for (const std::string_view name : update.param_names()) {
    const ParameterStatsView stats = *entry++;
    const std::string owner = fmt::format("parameters/{}", name);
    if (update.has(Present::learning_rates)) table.set(owner + "/learning_rate", stats.learning_rate);
    add_stats(table, owner, stats);
  }
  for (const std::string_view name : update.layer_names()) add_stats(table, fmt::format("layers/{}", name), *entry++);
}

}  // namespace

void add_update_row(Table& table, const UpdateDecoder& update) {
  table.add_row({update.time(), update.iteration_count()});
  add_fixed_fields(table, update);
  add_memory(table, update.memory_use());
  for (const Performance& performance : update.performance()) add_performance(table, performance);
  for (const auto& [count, time_ms, name] : update.gc_stats()) {
    table.set(fmt::format("gc/{}/count", name), or_lacking(count));
    table.set(fmt::format("gc/{}/time_ms", name), or_lacking(time_ms));
  }
  add_parameters_and_layers(table, update);
}

}  // namespace tstore::formats
