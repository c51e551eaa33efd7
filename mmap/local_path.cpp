#include "mmap/local_path.hpp"

#include "mmap/base/fail.hpp"

namespace tstore {

void check_not_url(const std::filesystem::path& path) {
  const std::string& text = path.native();
  const std::size_t end = text.find("://");
  if (end == std::string::npos || end == 0 || text.find('/') < end) return;
  fail<Unsupported>(
      "{}:// starts a URL, and a local path is needed here; connect() reaches a remote, to read, push to or pull from",
      text.substr(0, end));
}

}  // namespace tstore
