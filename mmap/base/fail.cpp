#include "mmap/base/fail.hpp"

#include <cerrno>
#include <system_error>

namespace tstore {

void fail_system(int error, std::string_view action, std::string_view subject) {
  const auto message = fmt::format("cannot {} '{}': {}", action, subject, std::generic_category().message(error));
  switch (error) {
    case ENOENT: throw NotFound(message);
    case EEXIST:
    case ENOTEMPTY: throw Exists(message);
    case EROFS: throw ReadOnly(message);
    case ENOSPC:
    case EDQUOT:
    case EFBIG: throw NoSpace(message + "; free some space and try again", error);
    default: throw IoError(message, error);
  }
}

}  // namespace tstore
