// The constants of the Update message in DL4J's Simple Binary Encoding schema for training statistics.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

namespace tstore::dl4j {

inline constexpr std::uint16_t schema_id = 1;
/// Every field dates from this version.
inline constexpr std::uint16_t schema_version = 0;
inline constexpr std::uint16_t update_template_id = 2;
inline constexpr std::uint16_t update_block_length = 32;

inline constexpr std::size_t message_header_bytes = 8;
inline constexpr std::size_t group_header_bytes = 4;
inline constexpr std::size_t text_header_bytes = 4;
inline constexpr std::size_t max_group_size = 65534;
inline constexpr std::size_t max_text_bytes = std::size_t{1} << 30;
inline constexpr std::string_view text_encoding = "UTF-8";

/// The schema's id of each field, group and string.
enum class FieldId : std::uint16_t {
  time = 1,
  delta_time = 2,
  iteration_count = 3,
  fields_present = 4,
  stats_collection_duration = 5,
  score = 6,
  memory_use = 100,
  memory_type = 101,
  memory_bytes = 102,
  performance = 200,
  total_runtime_ms = 201,
  total_examples = 202,
  total_minibatches = 203,
  examples_per_second = 204,
  minibatches_per_second = 205,
  gc_stats = 300,
  delta_gc_count = 301,
  delta_gc_time_ms = 302,
  param_names = 350,
  layer_names = 351,
  per_parameter_stats = 400,
  learning_rate = 401,
  summary_stat = 402,
  summary_stat_type = 403,
  summary_type = 404,
  summary_value = 405,
  histograms = 406,
  histogram_stat_type = 407,
  min_value = 408,
  max_value = 409,
  n_bins = 410,
  histogram_counts = 411,
  bin_count = 412,
  data_set_metadata = 500,
  metadata_bytes = 501,
  metadata_byte = 502,
  gc_name = 1000,
  param_name = 1100,
  layer_name = 1101,
  session_id = 1200,
  type_id = 1201,
  worker_id = 1202,
  data_set_metadata_class_name = 1300,
};

/// The null, minimum and maximum of the fields of type T. Nothing enforces them: DL4J writes 0 for a number that it
/// lacks, and the schema's minimum of a float is its smallest positive value.
template <class T>
struct FieldLimits {
  static constexpr T null = std::is_integral_v<T> ? std::numeric_limits<T>::min() : std::numeric_limits<T>::quiet_NaN();
  static constexpr T min = std::is_integral_v<T> ? static_cast<T>(null + 1) : std::numeric_limits<T>::denorm_min();
  static constexpr T max = std::numeric_limits<T>::max();
};
template <>
struct FieldLimits<std::uint32_t> {
  static constexpr std::uint32_t null = 4'294'967'294;
  static constexpr std::uint32_t min = 0;
  static constexpr std::uint32_t max = 4'294'967'293;
};

enum class MemoryType : std::uint8_t {
  jvm_current,
  jvm_max,
  off_heap_current,
  off_heap_max,
  device_current,
  device_max,
  null = 255,
};
enum class StatType : std::uint8_t { parameters, gradients, updates, activations, null = 255 };
enum class SummaryType : std::uint8_t { mean, stdev, mean_magnitude, null = 255 };

/// The enumerator's name. Throws InvalidArgument for a number that has none.
[[nodiscard]] std::string_view to_string(MemoryType type);
[[nodiscard]] std::string_view to_string(StatType type);
[[nodiscard]] std::string_view to_string(SummaryType type);

/// The bit numbers in fields_present. They never change the layout, and DL4J leaves histogram_gradients and the four
/// stdev bits clear even when it sends that data, so for a group go by its size.
enum class Present : std::uint8_t {
  score,
  memory_use,
  performance,
  garbage_collection,
  histogram_parameters,
  histogram_gradients,
  histogram_updates,
  histogram_activations,
  mean_parameters,
  mean_gradients,
  mean_updates,
  mean_activations,
  stdev_parameters,
  stdev_gradients,
  stdev_updates,
  stdev_activations,
  mean_magnitude_parameters,
  mean_magnitude_gradients,
  mean_magnitude_updates,
  mean_magnitude_activations,
  learning_rates,
  data_set_metadata,
};
[[nodiscard]] constexpr std::uint32_t mask_of(Present bit) { return std::uint32_t{1} << static_cast<int>(bit); }

}  // namespace tstore::dl4j
