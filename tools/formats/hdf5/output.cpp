#include "tools/formats/hdf5/output.hpp"

#if H5_VERSION_GE(1, 13, 2)
#include <H5FDdevelop.h>
#endif

#include <limits>

namespace tstore::formats::hdf5 {

/// What the library holds for an open file, and the functions that it calls on it.
struct Output::Driver : H5FD_t {
  Output* output;

  static Output& of(const H5FD_t* file) { return *static_cast<const Driver*>(file)->output; }

  template <class Step>
  static herr_t without_throwing(const Step& step) {
    try {
      step();
      return 0;
    } catch (const std::exception&) {
      return -1;
    }
  }

  static H5FD_class_t functions() {
    H5FD_class_t driver{.name = "tstore",
                        .maxaddr = std::numeric_limits<std::int64_t>::max(),
                        .fc_degree = H5F_CLOSE_WEAK,
                        .fapl_size = sizeof(Driver),
                        .fl_map = H5FD_FLMAP_DICHOTOMY};
#if H5_VERSION_GE(1, 13, 2)
    driver.version = H5FD_CLASS_VERSION;
    driver.value = 511;  // The last of the numbers that need no registration.
#endif
    driver.open = [](const char*, unsigned, hid_t access, haddr_t) -> H5FD_t* {
      return new (std::nothrow) Driver(*static_cast<const Driver*>(H5Pget_driver_info(access)));
    };
    driver.close = [](H5FD_t* file) -> herr_t {
      delete static_cast<Driver*>(file);
      return 0;
    };
    driver.query = [](const H5FD_t*, unsigned long* features) -> herr_t {
      *features = H5FD_FEAT_AGGREGATE_METADATA | H5FD_FEAT_ACCUMULATE_METADATA | H5FD_FEAT_AGGREGATE_SMALLDATA;
      return 0;
    };
    driver.get_eof = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t { return of(file).written_end_; };
    driver.get_eoa = [](const H5FD_t* file, H5FD_mem_t) -> haddr_t { return of(file).allocated_end_; };
    driver.set_eoa = [](H5FD_t* file, H5FD_mem_t, haddr_t end) -> herr_t {
      of(file).allocated_end_ = end;
      return 0;
    };
    driver.read = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, std::size_t size, void* into) {
      return without_throwing([&] { of(file).read(offset, {static_cast<std::byte*>(into), size}); });
    };
    driver.write = [](H5FD_t* file, H5FD_mem_t, hid_t, haddr_t offset, std::size_t size, const void* bytes) {
      return without_throwing([&] { of(file).write(offset, {static_cast<const std::byte*>(bytes), size}); });
    };
    return driver;
  }
};

Output::Output(const Path& path) : file_(path, File::Access::create_new) {
  const H5FD_class_t functions = Driver::functions();
  driver_ = Handle(H5FDregister(&functions));
  const Driver model{{}, this};
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_driver(access, driver_, &model));
  // The oldest format that holds attributes of more than 64 KiB.
  check(H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_V18));
  const Handle creation(H5Pcreate(H5P_FILE_CREATE));
  check(H5Pset_obj_track_times(creation, false));
  hdf5_file_ = Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, creation, access));
}

void Output::check_writes() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Output::finish() {
  check(H5Fclose(hdf5_file_.release()));
  // Readers take a file that ends before its last allocation for one cut short.
  if (written_end_ < allocated_end_) write(allocated_end_ - 1, std::array<std::byte, 1>{});
  check_writes();
  file_.sync();
}

void Output::read(std::uint64_t offset, MutableBytes into) const {
  std::ranges::fill(into, std::byte{0});
  if (offset < written_end_) file_.read(offset, into.first(std::min(into.size(), written_end_ - offset)));
  for (const auto& [start, bytes] : unwritten_) {
    const std::uint64_t first = std::max(offset, start);
    const std::uint64_t end = std::min(offset + into.size(), start + bytes.size());
    if (first < end) std::ranges::copy(bytes_of(bytes).subspan(first - start, end - first), &into[first - offset]);
  }
}

void Output::write(std::uint64_t offset, Bytes bytes) {
  // The library flushes every open file at exit, even in a forked child.
  if (!failure_ && epoch_ == fork_epoch()) {
    try {
      file_.write(offset, bytes);
      written_end_ = std::max(written_end_, offset + bytes.size());
      return;
    } catch (const Error&) {
      failure_ = std::current_exception();
    }
  }
  unwritten_.emplace_back(offset, text_of(bytes));
}

}  // namespace tstore::formats::hdf5
