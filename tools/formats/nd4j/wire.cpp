#include "tools/formats/nd4j/wire.hpp"

namespace tstore::formats::nd4j {

const Type* find_type(DType dtype) {
  const auto found = std::ranges::find(types, dtype, &Type::dtype);
  return found == types.end() ? nullptr : &*found;
}

std::optional<HeaderVersion> header_version(std::string_view start) {
  if (start.size() < 2 || start[0] != 0) return std::nullopt;
  const auto size = static_cast<unsigned char>(start[1]);
  const std::string_view mode = start.substr(2, size);
  if (mode.size() != size) return std::nullopt;
  if (mode == "DIRECT" || mode == "HEAP" || mode == "JAVACPP") return HeaderVersion::int_shape;
  if (mode == "LONG_SHAPE") return HeaderVersion::long_shape;
  if (mode == current_mode) return HeaderVersion::mixed_types;
  return std::nullopt;
}

std::optional<Codec> find_codec(std::string_view name) {
  const auto found = std::ranges::find(codec_names, name);
  if (found == codec_names.end()) return std::nullopt;
  return static_cast<Codec>(found - codec_names.begin());
}

void put_name(WireWriter& wire, std::string_view name) {
  put_big_endian(wire, static_cast<std::uint16_t>(name.size()));
  wire.raw(bytes_of(name));
}

void put_header(WireWriter& wire, std::int64_t count, std::string_view type_name) {
  put_name(wire, current_mode);
  put_big_endian(wire, count);
  put_name(wire, type_name);
}

}  // namespace tstore::formats::nd4j
