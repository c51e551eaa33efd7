// Reading the attributes by which the CF conventions, and tstore's own, describe a dataset.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// A group's list of the dimensions that NetCDF lets grow. Even if empty, it tells a group from a name with a slash.
inline constexpr const char* unlimited_key = "_unlimited_dims";
/// NetCDF's dimension for the characters of a variable's strings.
inline constexpr const char* char_dim_key = "_char_dim";
inline constexpr const char* fill_key = "_FillValue";
inline constexpr const char* enum_key = "hdf5.enum";

/// Up to and including the last slash.
[[nodiscard]] inline std::string_view group_of(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }

/// Null if it is absent.
[[nodiscard]] AttributeValue value_in(const Attributes& attrs, const std::string& key);
/// Empty if it is absent, or no text.
[[nodiscard]] std::string text_in(const Attributes& attrs, const std::string& key);
/// For formats whose attributes are plain JSON.
[[nodiscard]] Attributes without_types(Attributes attrs);
/// Those that a group, or one around it, lists.
[[nodiscard]] std::set<std::string> unlimited_dims(const Attributes& attrs, std::string_view group);
/// Whether the name lies in a group that holds an OME-Zarr image.
[[nodiscard]] bool is_in_ome_image(const Attributes& attrs, std::string_view name);

}  // namespace tstore::formats
