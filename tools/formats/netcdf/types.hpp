// NetCDF's types as ours, and back. All of these need a LibraryScope.
#pragma once

#include "tools/formats/netcdf/library.hpp"

namespace tstore::formats::netcdf {

/// For its numbers. Nothing for any other type.
[[nodiscard]] std::optional<DType> dtype_for(nc_type type);
[[nodiscard]] std::optional<nc_type> type_for(DType dtype);

[[nodiscard]] std::size_t size_of_type(int group, nc_type type);
/// What an item of that type holds. Throws Unreadable.
[[nodiscard]] std::vector<Field> fields_of(int group, nc_type type);
/// An enumeration's integers, or else the type itself.
[[nodiscard]] nc_type without_enum(int group, nc_type type);
/// An object of its names and values.
[[nodiscard]] std::string enum_json(int group, nc_type type);

}  // namespace tstore::formats::netcdf
