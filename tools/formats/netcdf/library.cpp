#include "tools/formats/netcdf/library.hpp"

#include <dlfcn.h>

#include "mmap/base/fail.hpp"

namespace tstore::formats::netcdf {
namespace {

void* load_library() {
  void* library = dlopen(TSTORE_NETCDF_FOLDER "/" TSTORE_NETCDF_NAME, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) library = dlopen(TSTORE_NETCDF_NAME, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail<Unsupported>("NetCDF needs {}, which is not installed", TSTORE_NETCDF_NAME);
  return library;
}

}  // namespace

void* find_function(const char* name) {
  static void* library = nullptr;  // The LibraryScope guards it.
  if (library == nullptr) library = load_library();
  void* function = dlsym(library, name);
  if (function == nullptr) fail<Unsupported>("{} is too old: it lacks {}", TSTORE_NETCDF_NAME, name);
  return function;
}

void check_status(int status) {
  if (status == NC_NOERR) return;
  const char* cause = TSTORE_NC(strerror)(status);
  if (status == NC_ENOFILTER)
    throw Unreadable("it needs a filter that libnetcdf has no plugin for; --format hdf5 reads zstd and blosc");
  if (status > 0) fail<IoError>("libnetcdf failed: {}", cause);
  throw DamagedFile(cause);
}

std::vector<std::size_t> sizes_of(const Shape& shape, std::size_t last) {
  std::vector<std::size_t> sizes(shape.begin(), shape.end());
  sizes.push_back(last);
  return sizes;
}

OpenFile::OpenFile(const Path& path, Mode mode) {
  const LibraryScope scope;
  // The library would fetch a path that looks like a URL.
  const Path resolved = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  check_status(mode == Mode::read ? TSTORE_NC(open)(resolved.c_str(), NC_NOWRITE, &id_)
                                  : TSTORE_NC(create)(resolved.c_str(), NC_NETCDF4 | NC_NOCLOBBER, &id_));
}

OpenFile::~OpenFile() {
  try {
    close();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): a writer that succeeds has closed it already.
  }
}

void OpenFile::close() {
  const LibraryScope scope;
  if (id_ >= 0) check_status(TSTORE_NC(close)(std::exchange(id_, -1)));
}

}  // namespace tstore::formats::netcdf
