// Calling libhdf5: its identifiers as owners, and its errors as exceptions.
#pragma once

// Later versions of the library name objects by tokens, not addresses, unless asked for this.
#define H5_USE_110_API
#include <hdf5.h>

#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <tstore/error.hpp>
#include <tstore/shape.hpp>

namespace tstore::formats::hdf5 {

/// Why one dataset or attribute cannot be imported, as in "it holds text". The rest of the file can.
struct Unreadable : Unsupported {
  using Unsupported::Unsupported;
};

/// Held around every use of the library. It keeps out fork(), and our other threads, since not every build of the
/// library does. It silences the thread's error handler, which it puts back afterwards. Scopes may nest.
class LibraryScope {
 public:
  LibraryScope();
  ~LibraryScope();
  LibraryScope(const LibraryScope&) = delete;
  LibraryScope& operator=(const LibraryScope&) = delete;

 private:
  std::lock_guard<std::recursive_mutex> lock_;
  H5E_auto2_t handler_ = nullptr;
  H5E_auto1_t old_style_handler_ = nullptr;
  void* handler_data_ = nullptr;
};

/// The library's own words for the root of this thread's last failure.
[[nodiscard]] std::string failure_cause();
/// Throws that cause: as Unreadable if the library is too old, Busy if the file is in use, and else DamagedFile.
[[noreturn]] void fail_library();

template <class Result>
Result check(Result result) {
  if (result < 0) fail_library();
  return result;
}

/// Owns an identifier of any kind. It may be destroyed outside a LibraryScope.
class Handle {
 public:
  Handle() = default;
  /// Takes the result of a call, and throws if that failed.
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(Handle&& other) noexcept : id_(other.release()) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator hid_t() const { return id_; }
  [[nodiscard]] hid_t release() { return std::exchange(id_, H5I_INVALID_HID); }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

using Sizes = std::array<hsize_t, H5S_MAX_RANK>;
[[nodiscard]] Sizes sizes_of(const Shape& shape);
/// Throws Unreadable for an extent of 2^63 or more.
[[nodiscard]] Shape shape_of(const Sizes& sizes, int rank);
[[nodiscard]] Shape shape_of_space(hid_t space);
[[nodiscard]] Handle make_space(const Shape& shape);
/// A dataset's space, with a box selected.
[[nodiscard]] Handle select_box(hid_t dataset, const Box& box);

}  // namespace tstore::formats::hdf5
