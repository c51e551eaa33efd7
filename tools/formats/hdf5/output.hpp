// A new HDF5 file whose bytes go through our own File.
//
// The library cannot recover from a failed write: the file stays half closed, and the process crashes when it exits.
// So this driver tells it that every write succeeded, and keeps the failure for us.
#pragma once

#include <exception>

#include "mmap/base/fork.hpp"
#include "mmap/file.hpp"
#include "tools/formats/hdf5/library.hpp"

namespace tstore::formats::hdf5 {

/// Every call but the destructor needs a LibraryScope.
class Output {
 public:
  explicit Output(const Path& path);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;

  [[nodiscard]] hid_t id() const { return hdf5_file_; }
  /// Throws the first failure of a write. Call it often, since later writes pile up in memory.
  void check_writes() const;
  /// Closes and syncs the file, whose objects must all be closed.
  void finish();

 private:
  struct Driver;

  void read(std::uint64_t offset, MutableBytes into) const;
  void write(std::uint64_t offset, Bytes bytes);

  File file_;
  std::uint64_t epoch_ = fork_epoch();
  /// The end of what has reached the file, and of what the library has allocated.
  std::uint64_t written_end_ = 0;
  std::uint64_t allocated_end_ = 0;
  std::exception_ptr failure_;
  /// The writes since the failure, which the library may read back as it closes the file.
  std::vector<std::pair<std::uint64_t, std::string>> unwritten_;
  Handle driver_;
  Handle hdf5_file_;
};

}  // namespace tstore::formats::hdf5
