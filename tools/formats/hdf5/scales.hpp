// Named axes as dimension scales, which NetCDF and xarray need to see them.
#pragma once

#include "tools/formats/base/format.hpp"
#include "tools/formats/hdf5/library.hpp"

namespace tstore::formats::hdf5 {

/// What starts the name of a scale that has a length and no values. NetCDF knows it by these words.
inline constexpr std::string_view bare_scale_name = "This is a netCDF dimension but not a netCDF variable";

/// The members' datasets must exist. One with an axis that can have no scale keeps only its labels. Needs a
/// LibraryScope.
void attach_scales(hid_t file, const std::vector<Member>& members);

}  // namespace tstore::formats::hdf5
