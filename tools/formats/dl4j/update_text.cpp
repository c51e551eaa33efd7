// An Update as text for people.
#include <fmt/core.h>

#include <tstore/training_stats.hpp>

#include "mmap/base/text.hpp"

namespace tstore::dl4j {
namespace {

template <class Entry, class Describe>
void add_group(std::string& text, std::string_view name, const Group<Entry>& group, const Describe& describe) {
  text += fmt::format("  {} ({})\n", name, group.size());
  for (const Entry& entry : group) text += fmt::format("    {}\n", describe(entry));
}

std::string describe_memory(const MemoryUse& use) {
  return fmt::format("{}: {} bytes", to_string(use.type), use.bytes);
}

std::string describe_performance(const Performance& rates) {
  return fmt::format("{} ms, {} examples, {} minibatches, {} examples/s, {} minibatches/s", rates.total_runtime_ms,
                     rates.total_examples, rates.total_minibatches, rates.examples_per_second,
                     rates.minibatches_per_second);
}

std::string describe_gc(const GcStatsView& gc) {
  return fmt::format("{}: {} collections, {} ms", quote(gc.name), gc.delta_count, gc.delta_time_ms);
}

std::string describe_stats(const ParameterStatsView& stats) {
  std::string text = fmt::format("learning_rate: {}", stats.learning_rate);
  for (const auto& [stat, summary, value] : stats.summaries) {
    text += fmt::format("\n      {} {}: {}", to_string(stat), to_string(summary), value);
  }
  for (const auto& [stat, min, max, n_bins, counts] : stats.histograms) {
    text += fmt::format("\n      {} histogram, {} bins from {} to {}:", to_string(stat), n_bins, min, max);
    for (const std::uint32_t count : counts) text += fmt::format(" {}", count);
  }
  return text;
}

std::string describe_bytes(const Group<std::int8_t>& bytes) {
  std::string text;
  for (const std::int8_t byte : bytes) text += fmt::format("{:02x}", static_cast<std::uint8_t>(byte));
  return text;
}

}  // namespace

std::string to_string(const UpdateDecoder& update) {
  std::string text = fmt::format(
      "Update (version {}, block length {})\n  time: {}\n  delta_time: {}\n  iteration_count: {}\n"
      "  fields_present: {:#010x}\n  stats_collection_duration: {}\n  score: {}\n",
      update.acting_version(), update.acting_block_length(), update.time(), update.delta_time(),
      update.iteration_count(), update.fields_present(), update.stats_collection_duration(), update.score());
  add_group(text, "memory_use", update.memory_use(), describe_memory);
  add_group(text, "performance", update.performance(), describe_performance);
  add_group(text, "gc_stats", update.gc_stats(), describe_gc);
  add_group(text, "param_names", update.param_names(), quote);
  add_group(text, "layer_names", update.layer_names(), quote);
  add_group(text, "per_parameter_stats", update.per_parameter_stats(), describe_stats);
  add_group(text, "data_set_metadata", update.data_set_metadata(), describe_bytes);
  return text + fmt::format("  session_id: {}\n  type_id: {}\n  worker_id: {}\n  data_set_metadata_class_name: {}\n",
                            quote(update.session_id()), quote(update.type_id()), quote(update.worker_id()),
                            quote(update.data_set_metadata_class_name()));
}

}  // namespace tstore::dl4j
