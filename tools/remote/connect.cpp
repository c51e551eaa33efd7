#include <tstore/connect.hpp>

#include "mmap/base/fail.hpp"
#include "tools/remote/s3_objects.hpp"
#include "tools/remote/url.hpp"
#include "tools/remote/web_objects.hpp"

namespace tstore {

bool is_url(std::string_view location) { return !remote::scheme_of(location).empty(); }

std::shared_ptr<ObjectStore> connect(std::string_view location) {
  const std::string scheme = remote::scheme_of(location);
  if (scheme.empty()) return folder_of_objects(location);
  if (scheme == "file") return folder_of_objects(remote::path_of_file_url(location));
  if (scheme == "s3") return remote::s3_objects(location, remote::Environment::of_process());
  if (scheme == "http" || scheme == "https") return remote::web_objects(location, remote::Environment::of_process());
  fail<Unsupported>("a remote is a folder or an s3://, https://, http:// or file:// URL, and not {}://", scheme);
}

}  // namespace tstore
