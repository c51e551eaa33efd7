// Writing arrays as the stored entries of a zip archive. libzip cannot: it pulls an entry's bytes, and in one order.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// The entry of one member: its name, and the bytes that come before its elements.
struct ZipEntryStart {
  std::string name;
  std::string header;
};

/// Always ZIP64, and with a fixed date, so that equal data gives equal files. Throws Unsupported for a name that
/// would lead an unzip program out of its folder.
[[nodiscard]] std::unique_ptr<Writer> zip_writer(const Path& path, const Contents& contents,
                                                 std::vector<ZipEntryStart> entries);

}  // namespace tstore::formats
