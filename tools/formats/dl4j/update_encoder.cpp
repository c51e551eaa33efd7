// Writing an Update. The order of the writes here is the order on the wire.
#include "tools/formats/dl4j/schema.hpp"

namespace tstore::dl4j {
namespace {

class UpdateWriter {
 public:
  explicit UpdateWriter(const Update& update) {
    put_all(update_block_length, update_template_id, schema_id, schema_version);
    put_all(update.time, update.delta_time, update.iteration_count, update.fields_present,
            update.stats_collection_duration, update.score);
    put_all(update.memory_use, update.performance, update.gc_stats, update.param_names, update.layer_names,
            update.per_parameter_stats, update.data_set_metadata);
    put_all(update.session_id, update.type_id, update.worker_id, update.data_set_metadata_class_name);
  }

  [[nodiscard]] Bytes bytes() const { return wire_.bytes(); }

 private:
  void put_all(const auto&... parts) { (put(parts), ...); }

  template <WireField Field>
  void put(Field field) {
    if constexpr (std::is_enum_v<Field>) checked_enum<InvalidArgument>(field);
    wire_.field(field);
  }

  void put(const std::string& text) {
    if (text.size() > max_text_bytes) {
      fail<InvalidArgument>("a string has {} bytes, and the limit is {}", text.size(), max_text_bytes);
    }
    wire_.data(text);
  }

  template <class Entry>
  void put(const std::vector<Entry>& group) {
    if (group.size() > max_group_size) {
      fail<InvalidArgument>("a group has {} entries, and the limit is {}", group.size(), max_group_size);
    }
    put_all(block_length_of<Entry>, static_cast<std::uint16_t>(group.size()));
    for (const Entry& entry : group) put(entry);
  }

  void put(const MemoryUse& use) { put_all(use.type, use.bytes); }
  void put(const Performance& rates) {
    put_all(rates.total_runtime_ms, rates.total_examples, rates.total_minibatches, rates.examples_per_second,
            rates.minibatches_per_second);
  }
  void put(const GcStats& gc) { put_all(gc.delta_count, gc.delta_time_ms, gc.name); }
  void put(const ParameterStats& stats) { put_all(stats.learning_rate, stats.summaries, stats.histograms); }
  void put(const Summary& summary) { put_all(summary.stat_type, summary.summary_type, summary.value); }
  void put(const Histogram& histogram) {
    put_all(histogram.stat_type, histogram.min_value, histogram.max_value, histogram.n_bins, histogram.counts);
  }

  WireWriter wire_;
};

}  // namespace

std::vector<std::byte> encode(const Update& update) try {
  const UpdateWriter writer(update);
  return {writer.bytes().begin(), writer.bytes().end()};
} catch (Error& error) {
  error.add_context("cannot encode the Update message");
  throw;
}

}  // namespace tstore::dl4j
