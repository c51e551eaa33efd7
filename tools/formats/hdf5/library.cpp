#include "tools/formats/hdf5/library.hpp"

#include <pthread.h>

#include "mmap/base/fork.hpp"
#include "tools/formats/base/format.hpp"

namespace tstore::formats::hdf5 {
namespace {

struct LibraryMutex : std::recursive_mutex {};

// The library does nothing about fork(), so a child would find its lock held and its tables half changed by a thread
// that is gone. A fork therefore waits for the scope to end, and the child gets a new mutex. Handlers run last first,
// so this one precedes hold_off_fork's, which is the order in which a scope takes the two locks.
[[gnu::constructor]] void keep_forks_out() {
  pthread_atfork([] { process_wide<LibraryMutex>().lock(); }, [] { process_wide<LibraryMutex>().unlock(); }, nullptr);
}

}  // namespace

LibraryScope::LibraryScope() : lock_(process_wide<LibraryMutex>()) {
  unsigned is_new_style = 1;
  H5Eauto_is_v2(H5E_DEFAULT, &is_new_style);
  if (is_new_style != 0) {
    H5Eget_auto2(H5E_DEFAULT, &handler_, &handler_data_);
  } else {
    H5Eget_auto1(&old_style_handler_, &handler_data_);
  }
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
}

LibraryScope::~LibraryScope() {
  H5Eclear2(H5E_DEFAULT);
  if (old_style_handler_ != nullptr) {
    H5Eset_auto1(old_style_handler_, handler_data_);
  } else {
    H5Eset_auto2(H5E_DEFAULT, handler_, handler_data_);
  }
}

std::string failure_cause() {
  const char* cause = "no cause given";
  const auto take_first = [](unsigned depth, const H5E_error2_t* error, void* result) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<const char**>(result) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_first, static_cast<void*>(&cause));
  std::string text(std::string_view(cause).substr(0, 300));
  std::ranges::replace_if(
      text, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, ' ');
  return text;
}

void fail_library() {
  const std::string cause = failure_cause();
  if (cause.starts_with("bad version number for")) {
    fail<Unreadable>("it is damaged or too new for libhdf5 {}.{} ({}); 'h5repack --high=2' rewrites a newer file",
                     H5_VERS_MAJOR, H5_VERS_MINOR, cause);
  }
  if (cause.starts_with("unable to lock file") || cause.starts_with("file is already open for write")) {
    fail<Busy>("a program has it open for writing, or died so; close it there, or copy it (libhdf5: {})", cause);
  }
  if (cause.starts_with("truncated file")) fail<DamagedFile>("the file is cut short (libhdf5: {})", cause);
  fail<DamagedFile>("libhdf5 failed: {}", cause);
}

Handle::~Handle() {
  if (id_ == H5I_INVALID_HID) return;
  const LibraryScope scope;
  H5Idec_ref(id_);
}

Sizes sizes_of(const Shape& shape) {
  Sizes sizes{};
  std::ranges::copy(shape, sizes.begin());
  return sizes;
}

Shape shape_of(const Sizes& sizes, int rank) {
  Shape shape;
  for (const hsize_t size : std::span(sizes).first(rank)) {
    if (!std::in_range<std::int64_t>(size)) fail<Unreadable>("it has an axis of {} elements", size);
    shape.push_back(static_cast<std::int64_t>(size));
  }
  return shape;
}

Shape shape_of_space(hid_t space) {
  if (check(H5Sget_simple_extent_ndims(space)) > H5S_MAX_RANK) throw DamagedFile("it has too many axes for HDF5");
  Sizes sizes{};
  const int rank = check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  return shape_of(sizes, rank);
}

Handle make_space(const Shape& shape) {
  if (shape.empty()) return Handle(H5Screate(H5S_SCALAR));
  return Handle(H5Screate_simple(static_cast<int>(shape.size()), sizes_of(shape).data(), nullptr));
}

Handle select_box(hid_t dataset, const Box& box) {
  Handle space(H5Dget_space(dataset));
  if (!box.shape.empty()) {
    check(H5Sselect_hyperslab(space, H5S_SELECT_SET, sizes_of(box.origin).data(), nullptr, sizes_of(box.shape).data(),
                              nullptr));
  }
  return space;
}

}  // namespace tstore::formats::hdf5
