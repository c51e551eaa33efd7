// The parts of DL4J's schema that its decoder, encoder and importer share, and that users do not need.
#pragma once

#include <optional>

#include <tstore/training_stats.hpp>

#include "mmap/base/wire.hpp"

namespace tstore::dl4j {

inline constexpr std::uint16_t static_info_template_id = 1;
inline constexpr std::uint16_t storage_metadata_template_id = 3;

struct MessageHeader {
  std::uint16_t block_length;
  std::uint16_t template_id;
  std::uint16_t schema_id;
  std::uint16_t version;
};

/// Throws Corrupt if the bytes run out.
[[nodiscard]] MessageHeader read_message_header(WireReader& wire);
/// The schema's name for the message that `start` begins, if it begins one of the three.
[[nodiscard]] std::optional<std::string_view> message_name(Bytes start);

/// The fixed block of a group's entry in this version. Text and groups have none.
template <class Entry>
inline constexpr std::uint16_t block_length_of = std::is_arithmetic_v<Entry> ? sizeof(Entry) : 0;
template <>
inline constexpr std::uint16_t block_length_of<MemoryUse> = 9;
template <>
inline constexpr std::uint16_t block_length_of<Performance> = 32;
template <>
inline constexpr std::uint16_t block_length_of<GcStats> = 8;
template <>
inline constexpr std::uint16_t block_length_of<ParameterStats> = 4;
template <>
inline constexpr std::uint16_t block_length_of<Summary> = 10;
template <>
inline constexpr std::uint16_t block_length_of<Histogram> = 21;
template <>
inline constexpr std::uint16_t block_length_of<GcStatsView> = block_length_of<GcStats>;
template <>
inline constexpr std::uint16_t block_length_of<ParameterStatsView> = block_length_of<ParameterStats>;
template <>
inline constexpr std::uint16_t block_length_of<HistogramView> = block_length_of<Histogram>;

/// The names of an enum's values from 0 up, and of the enum itself.
struct EnumNames {
  std::string_view type;
  std::span<const std::string_view> values;
};
[[nodiscard]] EnumNames names_of(MemoryType);
[[nodiscard]] EnumNames names_of(StatType);
[[nodiscard]] EnumNames names_of(SummaryType);

/// Throws a Kind unless the value is null or has a name.
template <class Kind, class Enum>
Enum checked_enum(Enum value) {
  const EnumNames names = names_of(value);
  const auto number = static_cast<std::size_t>(value);
  if (value != Enum::null && number >= names.values.size()) fail<Kind>("{} is not a {}", number, names.type);
  return value;
}

}  // namespace tstore::dl4j
