// Finding the parts of an Update in its bytes. The order of the reads here is the order on the wire.
#include "tools/formats/dl4j/schema.hpp"

namespace tstore::dl4j {
namespace {

constexpr const char* subject = "the Update message";

/// Offsets in the fixed block.
constexpr std::size_t time_at = 0;
constexpr std::size_t delta_time_at = 8;
constexpr std::size_t iteration_count_at = 12;
constexpr std::size_t fields_present_at = 16;
constexpr std::size_t stats_collection_duration_at = 20;
constexpr std::size_t score_at = 24;

template <class Enum>
Enum read_enum(WireReader& block) {
  return checked_enum<Corrupt>(block.field<Enum>());
}

}  // namespace

struct GroupParser {
  /// Steps over a group, checking each entry.
  template <class Entry>
  static void take(WireReader& wire, Group<Entry>& group) {
    group.block_length_ = wire.field<std::uint16_t>();
    group.size_ = wire.field<std::uint16_t>();
    if (group.size_ > max_group_size) fail<Corrupt>("a group has {} entries, over the limit", group.size_);
    if (!group.empty() && group.block_length_ < block_length_of<Entry>) {
      fail<Corrupt>("a group's blocks have {} bytes, and their fields take {}", group.block_length_,
                    block_length_of<Entry>);
    }
    const Bytes start = wire.rest();
    if constexpr (std::is_arithmetic_v<Entry>) {
      wire.take(group.size() * group.block_length_);
    } else {
      for (std::size_t i = 0; i < group.size(); ++i) entry<Entry>(wire, group.block_length_);
    }
    group.entries_ = start.first(start.size() - wire.rest().size());
  }

  template <class Entry>
  static Entry entry(WireReader& wire, std::uint16_t block_length) {
    Entry result{};
    WireReader block = wire.block(block_length);
    read(block, wire, result);
    return result;
  }

  // An entry's fixed fields are in `block`; its groups and text follow in `wire`.

  template <WireField Number>
  static void read(WireReader& block, WireReader& /*wire*/, Number& number) {
    number = block.field<Number>();
  }
  static void read(WireReader& /*block*/, WireReader& wire, std::string_view& text) { text = wire.data(); }
  static void read(WireReader& /*block*/, WireReader& wire, Group<std::int8_t>& bytes) { take(wire, bytes); }
  static void read(WireReader& block, WireReader& /*wire*/, MemoryUse& use) {
    use = {read_enum<MemoryType>(block), block.field<std::int64_t>()};
  }
  static void read(WireReader& block, WireReader& /*wire*/, Performance& performance) {
    performance = {block.field<std::int64_t>(), block.field<std::int64_t>(), block.field<std::int64_t>(),
                   block.field<float>(), block.field<float>()};
  }
  static void read(WireReader& block, WireReader& wire, GcStatsView& gc) {
    gc = {block.field<std::int32_t>(), block.field<std::int32_t>(), wire.data()};
  }
  static void read(WireReader& block, WireReader& /*wire*/, Summary& summary) {
    summary = {read_enum<StatType>(block), read_enum<SummaryType>(block), block.field<double>()};
  }
  static void read(WireReader& block, WireReader& wire, HistogramView& histogram) {
    histogram = {read_enum<StatType>(block), block.field<double>(), block.field<double>(), block.field<std::int32_t>()};
    take(wire, histogram.counts);
  }
  static void read(WireReader& block, WireReader& wire, ParameterStatsView& stats) {
    stats.learning_rate = block.field<float>();
    take(wire, stats.summaries);
    take(wire, stats.histograms);
  }
};

template <class Entry>
Entry Group<Entry>::pop_front() {
  WireReader wire(entries_, subject);
  const auto entry = GroupParser::entry<Entry>(wire, block_length_);
  entries_ = wire.rest();
  --size_;
  return entry;
}

template class Group<MemoryUse>;
template class Group<Performance>;
template class Group<GcStatsView>;
template class Group<std::string_view>;
template class Group<ParameterStatsView>;
template class Group<Summary>;
template class Group<HistogramView>;
template class Group<std::uint32_t>;
template class Group<Group<std::int8_t>>;
template class Group<std::int8_t>;

UpdateDecoder::UpdateDecoder(std::span<const std::byte> message) {
  WireReader wire(message, subject);
  const MessageHeader header = read_message_header(wire);
  if (header.schema_id != schema_id || header.template_id != update_template_id) {
    fail<Unsupported>("the message has template {} of schema {}, and an Update has template {} of schema {}",
                      header.template_id, header.schema_id, update_template_id, schema_id);
  }
  version_ = header.version;
  find_parts(wire.rest(), header.block_length);
}

UpdateDecoder::UpdateDecoder(std::span<const std::byte> body, std::uint16_t acting_block_length,
                             std::uint16_t acting_version)
    : version_(acting_version) {
  find_parts(body, acting_block_length);
}

void UpdateDecoder::find_parts(std::span<const std::byte> body, std::uint16_t block_length) {
  if (block_length < update_block_length) {
    fail<Corrupt>("{} has a block of {} bytes, and its fields take {}", subject, block_length, update_block_length);
  }
  WireReader wire(body, subject);
  block_ = wire.take(block_length);
  GroupParser::take(wire, memory_use_);
  GroupParser::take(wire, performance_);
  GroupParser::take(wire, gc_stats_);
  GroupParser::take(wire, param_names_);
  GroupParser::take(wire, layer_names_);
  GroupParser::take(wire, per_parameter_stats_);
  GroupParser::take(wire, data_set_metadata_);
  for (auto* text : {&session_id_, &type_id_, &worker_id_, &data_set_metadata_class_name_}) *text = wire.data();
  encoded_length_ = body.size() - wire.rest().size();
}

std::int64_t UpdateDecoder::time() const { return load<std::int64_t>(&block_[time_at]); }
std::int32_t UpdateDecoder::delta_time() const { return load<std::int32_t>(&block_[delta_time_at]); }
std::int32_t UpdateDecoder::iteration_count() const { return load<std::int32_t>(&block_[iteration_count_at]); }
std::uint32_t UpdateDecoder::fields_present() const { return load<std::uint32_t>(&block_[fields_present_at]); }
std::int32_t UpdateDecoder::stats_collection_duration() const {
  return load<std::int32_t>(&block_[stats_collection_duration_at]);
}
double UpdateDecoder::score() const { return load<double>(&block_[score_at]); }

Update UpdateDecoder::to_update() const {
  Update update{.time = time(),
                .delta_time = delta_time(),
                .iteration_count = iteration_count(),
                .fields_present = fields_present(),
                .stats_collection_duration = stats_collection_duration(),
                .score = score(),
                .memory_use = {memory_use_.begin(), memory_use_.end()},
                .performance = {performance_.begin(), performance_.end()},
                .param_names = {param_names_.begin(), param_names_.end()},
                .layer_names = {layer_names_.begin(), layer_names_.end()},
                .session_id = std::string(session_id_),
                .type_id = std::string(type_id_),
                .worker_id = std::string(worker_id_),
                .data_set_metadata_class_name = std::string(data_set_metadata_class_name_)};
  for (const auto& [count, time_ms, name] : gc_stats_) update.gc_stats.push_back({count, time_ms, std::string(name)});
  for (const auto& [learning_rate, summaries, histograms] : per_parameter_stats_) {
    ParameterStats stats{learning_rate, {summaries.begin(), summaries.end()}};
    for (const auto& [type, min, max, n_bins, counts] : histograms) {
      stats.histograms.push_back({type, min, max, n_bins, {counts.begin(), counts.end()}});
    }
    update.per_parameter_stats.push_back(std::move(stats));
  }
  for (const auto& bytes : data_set_metadata_) update.data_set_metadata.emplace_back(bytes.begin(), bytes.end());
  return update;
}

}  // namespace tstore::dl4j
