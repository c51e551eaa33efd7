// The Update message that DL4J's StatsListener sends during training: a decoder that reads it in place, and an encoder.
#pragma once

#include <cstddef>
#include <iterator>
#include <span>
#include <string>
#include <vector>

#include <tstore/error.hpp>
#include <tstore/training_stats_schema.hpp>

namespace tstore::dl4j {

struct MemoryUse {
  MemoryType type = MemoryType::null;
  std::int64_t bytes = 0;
};

struct Performance {
  std::int64_t total_runtime_ms = 0;
  std::int64_t total_examples = 0;
  std::int64_t total_minibatches = 0;
  float examples_per_second = 0;
  float minibatches_per_second = 0;
};

struct GcStats {
  std::int32_t delta_count = 0;
  std::int32_t delta_time_ms = 0;
  std::string name;
};

struct Summary {
  StatType stat_type = StatType::null;
  SummaryType summary_type = SummaryType::null;
  double value = 0;
};

struct Histogram {
  StatType stat_type = StatType::null;
  double min_value = 0;
  double max_value = 0;
  std::int32_t n_bins = 0;
  std::vector<std::uint32_t> counts;
};

struct ParameterStats {
  float learning_rate = 0;
  std::vector<Summary> summaries;
  std::vector<Histogram> histograms;
};

/// A whole message, which owns its parts.
struct Update {
  /// Milliseconds since 1970. Durations are in milliseconds too.
  std::int64_t time = 0;
  std::int32_t delta_time = 0;
  std::int32_t iteration_count = 0;
  /// Made of mask_of(Present).
  std::uint32_t fields_present = 0;
  std::int32_t stats_collection_duration = 0;
  double score = 0;
  std::vector<MemoryUse> memory_use;
  std::vector<Performance> performance;
  std::vector<GcStats> gc_stats;
  std::vector<std::string> param_names;
  std::vector<std::string> layer_names;
  /// One for each parameter name, and then one for each layer name.
  std::vector<ParameterStats> per_parameter_stats;
  /// Serialized Java objects.
  std::vector<std::vector<std::int8_t>> data_set_metadata;
  std::string session_id;
  std::string type_id;
  std::string worker_id;
  std::string data_set_metadata_class_name;
};

/// The message with its header. Throws InvalidArgument past max_group_size or max_text_bytes, or for a bad enum.
[[nodiscard]] std::vector<std::byte> encode(const Update& update);

/// A repeating group inside a message's bytes, decoded as it is iterated. Each iterator has its own position.
template <class Entry>
class Group {
 public:
  class Iterator;

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  /// The length of each entry's fixed block, as its writer gave it.
  [[nodiscard]] std::uint16_t acting_block_length() const { return block_length_; }
  [[nodiscard]] Iterator begin() const { return Iterator(*this); }
  [[nodiscard]] Iterator end() const { return {}; }

 private:
  friend struct GroupParser;
  Entry pop_front();

  std::span<const std::byte> entries_;
  std::uint16_t block_length_ = 0;
  std::uint16_t size_ = 0;
};

template <class Entry>
class Group<Entry>::Iterator {
 public:
  using iterator_concept = std::forward_iterator_tag;
  using iterator_category = std::input_iterator_tag;
  using value_type = Entry;
  using reference = Entry;
  using difference_type = std::ptrdiff_t;

  Iterator() = default;
  explicit Iterator(const Group& group) : rest_(group) { ++*this; }

  Entry operator*() const { return entry_; }
  Iterator& operator++() {
    left_ = rest_.size();
    if (left_ > 0) entry_ = rest_.pop_front();
    return *this;
  }
  Iterator operator++(int) {
    const Iterator before = *this;
    ++*this;
    return before;
  }
  bool operator==(const Iterator& other) const { return left_ == other.left_; }

 private:
  Group rest_;
  Entry entry_{};
  std::size_t left_ = 0;
};

struct GcStatsView {
  std::int32_t delta_count = 0;
  std::int32_t delta_time_ms = 0;
  std::string_view name;
};

struct HistogramView {
  StatType stat_type = StatType::null;
  double min_value = 0;
  double max_value = 0;
  std::int32_t n_bins = 0;
  Group<std::uint32_t> counts;
};

struct ParameterStatsView {
  float learning_rate = 0;
  Group<Summary> summaries;
  Group<HistogramView> histograms;
};

/// An Update read in place, with no allocation. The bytes must outlive it and every group and string that it gives.
///
/// Construction checks the whole message and finds its parts. They can then be read in any order, any number of times
/// and from any thread. Fields that a later version adds to a block are stepped over.
class UpdateDecoder {
 public:
  /// `message` starts with its header, and may go on past its end. Throws Corrupt, or Unsupported for a message of
  /// another template or schema.
  explicit UpdateDecoder(std::span<const std::byte> message);
  /// For a message whose header has been read: `body` starts at the fixed block.
  UpdateDecoder(std::span<const std::byte> body, std::uint16_t acting_block_length, std::uint16_t acting_version);

  [[nodiscard]] std::uint16_t acting_block_length() const { return static_cast<std::uint16_t>(block_.size()); }
  [[nodiscard]] std::uint16_t acting_version() const { return version_; }
  /// Without the header, and without the zeros that DL4J may leave after a message.
  [[nodiscard]] std::size_t encoded_length() const { return encoded_length_; }

  [[nodiscard]] std::int64_t time() const;
  [[nodiscard]] std::int32_t delta_time() const;
  [[nodiscard]] std::int32_t iteration_count() const;
  [[nodiscard]] std::uint32_t fields_present() const;
  [[nodiscard]] bool has(Present bit) const { return (fields_present() & mask_of(bit)) != 0; }
  [[nodiscard]] std::int32_t stats_collection_duration() const;
  /// Meaningful if has(Present::score).
  [[nodiscard]] double score() const;

  [[nodiscard]] Group<MemoryUse> memory_use() const { return memory_use_; }
  [[nodiscard]] Group<Performance> performance() const { return performance_; }
  [[nodiscard]] Group<GcStatsView> gc_stats() const { return gc_stats_; }
  [[nodiscard]] Group<std::string_view> param_names() const { return param_names_; }
  [[nodiscard]] Group<std::string_view> layer_names() const { return layer_names_; }
  [[nodiscard]] Group<ParameterStatsView> per_parameter_stats() const { return per_parameter_stats_; }
  [[nodiscard]] Group<Group<std::int8_t>> data_set_metadata() const { return data_set_metadata_; }

  [[nodiscard]] std::string_view session_id() const { return session_id_; }
  [[nodiscard]] std::string_view type_id() const { return type_id_; }
  [[nodiscard]] std::string_view worker_id() const { return worker_id_; }
  [[nodiscard]] std::string_view data_set_metadata_class_name() const { return data_set_metadata_class_name_; }

  /// A copy of everything.
  [[nodiscard]] Update to_update() const;

 private:
  void find_parts(std::span<const std::byte> body, std::uint16_t block_length);

  std::span<const std::byte> block_;
  std::uint16_t version_ = 0;
  std::size_t encoded_length_ = 0;
  Group<MemoryUse> memory_use_;
  Group<Performance> performance_;
  Group<GcStatsView> gc_stats_;
  Group<std::string_view> param_names_;
  Group<std::string_view> layer_names_;
  Group<ParameterStatsView> per_parameter_stats_;
  Group<Group<std::int8_t>> data_set_metadata_;
  std::string_view session_id_;
  std::string_view type_id_;
  std::string_view worker_id_;
  std::string_view data_set_metadata_class_name_;
};

/// Every field as indented text, for people. Strings are escaped, and cut at 400 bytes.
[[nodiscard]] std::string to_string(const UpdateDecoder& update);

}  // namespace tstore::dl4j
