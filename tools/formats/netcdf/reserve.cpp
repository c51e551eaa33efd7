#include "tools/formats/netcdf/reserve.hpp"

#include <fcntl.h>
#include <sys/resource.h>

#include <cerrno>

#include "mmap/base/fail.hpp"

namespace tstore::formats::netcdf {

void Reserve::make_room(std::uint64_t bytes) const {
  const std::uint64_t size = file_.status().size;
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && size + bytes + margin_ > limit.rlim_cur)
    fail_system(EFBIG, "write", file_.path().native());
  const bool failed = fallocate(file_.descriptor(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(size),
                                static_cast<off_t>(bytes + margin_)) != 0;
  if (failed && (errno == ENOSPC || errno == EDQUOT || errno == EFBIG))
    fail_system(errno, "write", file_.path().native());
}

void Reserve::finish() const {
  file_.truncate(file_.status().size);
  file_.sync();
}

}  // namespace tstore::formats::netcdf
