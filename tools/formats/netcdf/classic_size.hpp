// Whether a NetCDF-3 file is whole. The library reads zeros past its end, and does not tell where variables lie.
#pragma once

#include "tools/formats/netcdf/library.hpp"

namespace tstore::formats::netcdf {

/// Throws DamagedFile if it is cut short. Does nothing for NetCDF-4. Needs a LibraryScope.
void check_classic_size(int root, const File& file);

}  // namespace tstore::formats::netcdf
