#include "tools/formats/dl4j/schema.hpp"

#include <array>

namespace tstore::dl4j {
namespace {

template <class Enum>
std::string_view name_of(Enum value) {
  if (checked_enum<InvalidArgument>(value) == Enum::null) return "null";
  return names_of(value).values[static_cast<std::size_t>(value)];
}

}  // namespace

MessageHeader read_message_header(WireReader& wire) {
  WireReader header = wire.block(message_header_bytes);
  return {header.field<std::uint16_t>(), header.field<std::uint16_t>(), header.field<std::uint16_t>(),
          header.field<std::uint16_t>()};
}

std::optional<std::string_view> message_name(Bytes start) {
  if (start.size() < message_header_bytes) return std::nullopt;
  WireReader wire(start, "the message");
  const MessageHeader header = read_message_header(wire);
  if (header.schema_id != schema_id) return std::nullopt;
  switch (header.template_id) {
    case static_info_template_id: return "StaticInfo";
    case update_template_id: return "Update";
    case storage_metadata_template_id: return "StorageMetaData";
    default: return std::nullopt;
  }
}

EnumNames names_of(MemoryType) {
  static constexpr auto names = std::to_array<std::string_view>(
      {"jvm_current", "jvm_max", "off_heap_current", "off_heap_max", "device_current", "device_max"});
  return {"memory type", names};
}

EnumNames names_of(StatType) {
  static constexpr auto names = std::to_array<std::string_view>({"parameters", "gradients", "updates", "activations"});
  return {"stat type", names};
}

EnumNames names_of(SummaryType) {
  static constexpr auto names = std::to_array<std::string_view>({"mean", "stdev", "mean_magnitude"});
  return {"summary type", names};
}

std::string_view to_string(MemoryType type) { return name_of(type); }
std::string_view to_string(StatType type) { return name_of(type); }
std::string_view to_string(SummaryType type) { return name_of(type); }

}  // namespace tstore::dl4j
