// Zarr's types, and the fill values of those that are no plain element.
#pragma once

#include "tools/formats/zarr/extension.hpp"

namespace tstore::formats::zarr {

/// What one element of an array is.
struct ItemType {
  std::vector<Field> fields;
  std::size_t bytes = 0;

  /// Whether a chunk has each item after its length. Decoding makes those a Field::Pointed.
  [[nodiscard]] bool varies() const { return fields.size() == 1 && fields[0].layout == Field::Layout::pointed; }
};

/// NumPy's code, such as "<f4", or the name of a type, as TensorStore and numcodecs may write it.
[[nodiscard]] Field field_coded(std::string_view code);
// These two throw Lacking or DamagedFile.
/// Takes the first of the filters if that is what says which objects it holds.
[[nodiscard]] ItemType v2_type(const Json& type, Json& filters);
[[nodiscard]] ItemType v3_type(const Json& json);
/// As version 3 writes it.
[[nodiscard]] std::string type_json(DType dtype);

/// For a member that has fields: the bytes of one item.
[[nodiscard]] View parse_item_fill(const Json& fill, const Member& member);

}  // namespace tstore::formats::zarr
