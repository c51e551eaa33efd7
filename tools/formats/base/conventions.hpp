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
/// What follows the last slash.
[[nodiscard]] inline std::string_view last_part(std::string_view name) { return name.substr(name.rfind('/') + 1); }
/// From the name's own group out to the root, which is empty.
[[nodiscard]] std::vector<std::string> groups_around(std::string_view name);

/// Whether it has one axis, and that axis's name.
[[nodiscard]] bool is_coordinate(const Member& member);
/// Whether the units are such as "days since 2031-03-01".
[[nodiscard]] bool counts_dates(const Attributes& attrs);
/// The full names of the arrays that hold the edges of a coordinate's cells.
[[nodiscard]] std::vector<std::string> bounds_named_by(std::string_view name, const Attributes& attrs);
/// What NetCDF fills with where no _FillValue is set. Those of bytes and unsigned types are too likely to be data.
[[nodiscard]] std::optional<long double> netcdf_default_fill(DType dtype);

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
