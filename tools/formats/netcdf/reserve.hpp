// Room on disk ahead of the library. After a failed write, libhdf5 cannot close the file, and crashes the
// process at its exit.
#pragma once

#include "mmap/file.hpp"

namespace tstore::formats::netcdf {

class Reserve {
 public:
  /// The file exists. `margin` is kept at all times, for what closing it writes.
  Reserve(const Path& path, std::uint64_t margin) : file_(path, File::Access::write), margin_(margin) {}

  /// Before the library writes up to that much. Throws NoSpace, or IoError past the limit on a file's size.
  void make_room(std::uint64_t bytes) const;
  /// After the library has closed it: gives back the rest, and syncs.
  void finish() const;

 private:
  File file_;
  std::uint64_t margin_;
};

}  // namespace tstore::formats::netcdf
