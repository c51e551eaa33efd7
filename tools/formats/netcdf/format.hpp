// The reader of NetCDF-3 and NetCDF-4, and the writer of NetCDF-4.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats::netcdf {

[[nodiscard]] std::unique_ptr<Reader> open(const Path& path, const ImportOptions& options);
[[nodiscard]] std::unique_ptr<Writer> create(const Path& path, const Contents& contents);
[[nodiscard]] bool holds(DType dtype);

}  // namespace tstore::formats::netcdf
