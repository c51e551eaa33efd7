#include "tools/formats/format.hpp"

namespace tstore::formats {

const Format& zarr_format() {
  static const Format format{.name = "zarr"};
  return format;
}

}  // namespace tstore::formats
