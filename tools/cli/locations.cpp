#include "tools/cli/locations.hpp"

#include <tstore/connect.hpp>

#include "mmap/base/fail.hpp"

namespace tstore::cli {

bool names_url(const std::filesystem::path& location) {
  if (is_url(location.native())) return true;
  for (const std::string_view start : {"s3:/", "http:/", "https:/", "file:/"}) {
    if (!location.native().starts_with(start)) continue;
    fail<InvalidArgument>("a URL starts with '{}/', and this has one slash; give it as text, or put ./ before a folder",
                          start);
  }
  return false;
}

std::shared_ptr<ObjectStore> connect_to(const std::filesystem::path& location) {
  return names_url(location) ? connect(location.native()) : folder_of_objects(location);
}

void check_local(const std::filesystem::path& path, LocalUse use) {
  if (!names_url(path)) return;
  switch (use) {
    case LocalUse::store_to_change:
      fail<ReadOnly>("a remote changes only by a push; pull it to a local path to get a store to write to");
    case LocalUse::store_to_repair: fail<Unsupported>("a remote cannot be repaired; push a sound store to a new place");
    case LocalUse::backup:
      fail<Unsupported>("a backup goes from one local path to another; push to a URL, or pull from it");
    case LocalUse::file_to_read:
      fail<Unsupported>("only local files are read, and this is a URL; download the file, or pull the remote");
    case LocalUse::file_to_write:
      fail<Unsupported>("only local files are written, and this is a URL; give a path, or push the store");
  }
}

}  // namespace tstore::cli
