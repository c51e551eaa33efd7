#include "tools/formats/format.hpp"

namespace tstore::formats {

const Format& csv_format() {
  static const Format format{.name = "csv"};
  return format;
}

const Format& tsv_format() {
  static const Format format{.name = "tsv"};
  return format;
}

}  // namespace tstore::formats
