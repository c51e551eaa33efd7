// Calling libnetcdf. It is loaded on first use, since it brings some 40 other libraries that would slow every start.
#pragma once

#include <netcdf.h>

#include "tools/formats/base/format.hpp"
#include "tools/formats/hdf5/library.hpp"

namespace tstore::formats::netcdf {

/// Held around every call. The library is not thread-safe, even across files, and may share libhdf5 with us.
using hdf5::LibraryScope;
using hdf5::Unreadable;

/// Throws Unsupported if the library or the function is missing.
[[nodiscard]] void* find_function(const char* name);
#define TSTORE_NC(name) reinterpret_cast<decltype(&nc_##name)>(find_function("nc_" #name))

/// Throws Unreadable for a filter that it lacks, IoError for the system's errors, and else DamagedFile.
void check_status(int status);

/// Room for any name.
struct Name : std::array<char, NC_MAX_NAME + 1> {
  Name() : array{} {}
  [[nodiscard]] std::string text() const { return data(); }
};

/// The numbers that a function such as nc_inq_varids lists.
template <class List>
std::vector<int> list_ids(const List& list) {
  int count = 0;
  check_status(list(&count, nullptr));
  std::vector<int> ids(count);
  check_status(list(nullptr, ids.data()));
  return ids;
}

/// With one more, for the axis of characters.
[[nodiscard]] std::vector<std::size_t> sizes_of(const Shape& shape, std::size_t last);

/// An open file. It may be destroyed outside a LibraryScope.
class OpenFile {
 public:
  enum class Mode { read, create };
  OpenFile(const Path& path, Mode mode);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  [[nodiscard]] int root() const { return id_; }
  void close();

 private:
  int id_ = -1;
};

}  // namespace tstore::formats::netcdf
