// Where the files that other projects wrote are kept.
#pragma once

#include <cstdlib>

#include "mmap/file.hpp"

namespace tstore::testing {

inline Path shared_data_folder() {
  const char* data = std::getenv("TSTORE_TEST_DATA");
  return data != nullptr ? Path(data) : Path(TSTORE_SOURCE_DIR) / "../shared";
}

}  // namespace tstore::testing
