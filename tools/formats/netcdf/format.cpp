#include "tools/formats/netcdf/format.hpp"

namespace tstore::formats {

const Format& netcdf_format() {
  // NetCDF-4 has HDF5's magic: see format_to_read().
  static const Format format{.name = "netcdf",
                             .extensions = {".nc", ".nc4", ".cdf"},
                             .has_magic =
                                 [](std::string_view start) {
                                   return start.starts_with("CDF\x01") || start.starts_with("CDF\x02") ||
                                          start.starts_with("CDF\x05");
                                 },
                             .holds = netcdf::holds,
                             .open = netcdf::open,
                             .create = netcdf::create,
                             .holds_ragged = true,
                             .pads_bytes = true,
                             .has_dimensions = true,
                             .takes_chunks = true};
  return format;
}

}  // namespace tstore::formats
