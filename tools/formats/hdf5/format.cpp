#include "tools/formats/format.hpp"

namespace tstore::formats {

const Format& hdf5_format() {
  static const Format format{.name = "hdf5"};
  return format;
}

}  // namespace tstore::formats
