// NetCDF's attributes as ours, and back. All of these need a LibraryScope.
#pragma once

#include "tools/formats/netcdf/library.hpp"

namespace tstore::formats::netcdf {

/// A variable, or with NC_GLOBAL its group.
struct Owner {
  int group;
  int variable = NC_GLOBAL;
};

struct AttributeHeader {
  std::string name;
  nc_type type = NC_NAT;
  std::size_t count = 0;
};

[[nodiscard]] std::vector<AttributeHeader> attributes_of(Owner owner);
/// One number or string is a scalar. Throws Unreadable.
[[nodiscard]] AttributeValue read_attribute(Owner owner, const AttributeHeader& header);
/// What NetCDF has no type or shape for goes as its JSON text. Returns the library's reason if it refuses the name.
[[nodiscard]] std::optional<std::string> write_attribute(Owner owner, const std::string& key,
                                                         const AttributeValue& value);

}  // namespace tstore::formats::netcdf
