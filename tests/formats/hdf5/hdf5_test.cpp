// What takes libhdf5 itself to set up or to see. tests/python/test_hdf5.py has the files of h5py and netCDF4.
#include <zlib.h>

#include <latch>
#include <numeric>
#include <thread>

#include "tests/formats/files.hpp"
#include "tests/store/child.hpp"
#include "tools/formats/base/format.hpp"
#include "tools/formats/hdf5/library.hpp"

namespace tstore::testing {
namespace {

using formats::hdf5::check;
using formats::hdf5::Handle;
using formats::hdf5::make_space;
using formats::hdf5::sizes_of;

constexpr H5Z_filter_t lzf = 32000;

Integers first_integers(std::int64_t count) {
  Integers values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

Handle chunked(const Shape& chunk) {
  Handle properties(H5Pcreate(H5P_DATASET_CREATE));
  check(H5Pset_chunk(properties, static_cast<int>(chunk.size()), sizes_of(chunk).data()));
  return properties;
}

Handle add_dataset(hid_t file, const char* name, hid_t type, const Shape& shape, hid_t properties = H5P_DEFAULT) {
  return Handle(H5Dcreate2(file, name, type, make_space(shape), H5P_DEFAULT, properties, H5P_DEFAULT));
}

/// Holds 0, 1, 2, ...
void add_counting(hid_t file, const char* name, hid_t type, const Shape& shape, hid_t properties = H5P_DEFAULT) {
  check(H5Dwrite(add_dataset(file, name, type, shape, properties), H5T_NATIVE_INT32, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                 counting(element_count(shape)).data()));
}

std::string deflated(std::string_view bytes) {
  uLongf size = compressBound(bytes.size());
  std::string stream(size, '\0');
  REQUIRE(::compress(reinterpret_cast<Bytef*>(stream.data()), &size, reinterpret_cast<const Bytef*>(bytes.data()),
                     bytes.size()) == Z_OK);
  return stream.substr(0, size);
}

struct Hdf5Fixture : FilesFixture {
  /// The bytes of a file that `fill` has filled.
  [[nodiscard]] std::string hdf5(FunctionRef<void(hid_t)> fill) const {
    const Path path = folder / "made.h5";
    fill(Handle(H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)));
    return read_file(path);
  }

  /// Has one chunk of 100 int32, whose stored bytes are given.
  [[nodiscard]] std::string one_chunk(H5Z_filter_t filter, std::string_view stored, std::uint32_t skipped = 0) const {
    return hdf5([&](hid_t file) {
      const Handle properties = chunked({100});
      const unsigned level = 1;
      check(H5Pset_filter(properties, filter, H5Z_FLAG_OPTIONAL, 1, &level));
      check(H5Dwrite_chunk(add_dataset(file, "x", H5T_STD_I32LE, {100}, properties), H5P_DEFAULT, skipped,
                           sizes_of({0}).data(), stored.size(), stored.data()));
    });
  }
};

}  // namespace

TEST_CASE_FIXTURE(Hdf5Fixture, "a chunk must decode to exactly its size") {
  CHECK(values_of(imported(one_chunk(H5Z_FILTER_DEFLATE, deflated(counting(100))))) == first_integers(100));
  const auto refused = [&](H5Z_filter_t filter, std::string_view stored, std::string_view part) {
    check_refused<Corrupt>("bad.h5", one_chunk(filter, stored), part, {.overwrite = true});
  };
  refused(H5Z_FILTER_DEFLATE, deflated(counting(99)), "'x': the chunk at (0,): it holds 396 bytes, not 400");
  refused(H5Z_FILTER_DEFLATE, deflated(counting(101)), "it holds 404 bytes, not 400");
  refused(H5Z_FILTER_DEFLATE, deflated(std::string(1 << 20, 'a')), "gzip data is damaged, or holds more than a chunk");
  refused(H5Z_FILTER_DEFLATE, counting(1000), "it takes 4000 bytes to store 400");
  refused(H5Z_FILTER_FLETCHER32, counting(101), "checksum does not match");
  refused(H5Z_FILTER_FLETCHER32, "ab", "too short");
  refused(lzf, "\xff\xff\xff", "lzf data is damaged");
  refused(32001, counting(20), "blosc data is damaged");
  refused(32015, counting(20), "zstd data is damaged");
}

TEST_CASE_FIXTURE(Hdf5Fixture, "a filter is not undone where it was not applied") {
  CHECK(values_of(imported(one_chunk(lzf, counting(100), 1))) == first_integers(100));

  const std::string unfiltered_edges = hdf5([](hid_t file) {
    const Handle properties = chunked({4, 4});
    check(H5Pset_deflate(properties, 1));
    check(H5Pset_chunk_opts(properties, H5D_CHUNK_DONT_FILTER_PARTIAL_CHUNKS));
    add_counting(file, "x", H5T_STD_I32BE, {9, 10}, properties);
  });
  CHECK(values_of(imported(unfiltered_edges)) == first_integers(90));
}

TEST_CASE_FIXTURE(Hdf5Fixture, "a damaged index of chunks is an error, not a dataset of fill values") {
  std::string bytes = one_chunk(H5Z_FILTER_DEFLATE, deflated(counting(100)));
  bytes.at(bytes.find("TREE\x01")) = 'X';
  check_refused<Corrupt>("bad.h5", bytes, "B-tree signature");
}

TEST_CASE_FIXTURE(Hdf5Fixture, "integers of odd widths are widened, with their signs") {
  const Integers values{-2048, -1, 0, 2047};
  for (const bool packs_bits : {false, true}) {
    const Tensor tensor = imported(hdf5([&](hid_t file) {
      const Handle type(H5Tcopy(H5T_STD_I32BE));
      check(H5Tset_precision(type, 12));
      check(H5Tset_offset(type, 3));
      check(H5Tset_size(type, 3));
      const Handle properties = chunked({3});
      check(packs_bits ? H5Pset_nbit(properties) : H5Pset_deflate(properties, 1));
      check(H5Dwrite(add_dataset(file, "x", type, {4}, properties), H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT,
                     values.data()));
    }));
    CHECK(tensor.dtype() == DType::int32);
    CHECK(values_of(tensor) == values);
  }
}

TEST_CASE_FIXTURE(Hdf5Fixture, "hard links that multiply are refused") {
  const std::string bytes = hdf5([](hid_t file) {
    Handle group(H5Gopen2(file, "/", H5P_DEFAULT));
    for (int level = 0; level < 60; ++level) {
      Handle child(H5Gcreate2(group, "a", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
      check(H5Lcreate_hard(group, "a", group, "b", H5P_DEFAULT, H5P_DEFAULT));
      group = std::move(child);
    }
    add_counting(group, "x", H5T_STD_I32LE, {1});
  });
  check_refused<Unsupported>("links.h5", bytes, "more than 100000 names");
}

TEST_CASE_FIXTURE(Hdf5Fixture, "a file that is not HDF5 is told apart") {
  const std::string rest(200, ' ');
  check_refused<Unsupported>("a.mat", "MATLAB 5.0 MAT-file" + rest, "tstore-mmap[matlab]");
  check_refused<Unsupported>("a.hdf", "\x0E\x03\x13\x01" + rest, "HDF4");
  check_refused<Corrupt>("a.h5", rest, "file signature not found");
  const std::string whole = one_chunk(lzf, counting(100), 1);
  check_refused<Corrupt>("a.h5", whole.substr(0, whole.size() - 1), "cut short");
}

TEST_CASE_FIXTURE(Hdf5Fixture, "a program's own use of the library is left as it was") {
  const std::string bytes = one_chunk(lzf, counting(100), 1);
  H5E_auto2_t original = nullptr;
  void* original_data = nullptr;
  check(H5Eget_auto2(H5E_DEFAULT, &original, &original_data));
  int reports = 0;
  check(H5Eset_auto2(
      H5E_DEFAULT, [](hid_t, void* count) -> herr_t { return ++*static_cast<int*>(count); }, &reports));
  const htri_t had_lzf = H5Zfilter_avail(lzf);
  reports = 0;

  CHECK(imported(bytes).shape() == Shape{100});
  check_refused<Corrupt>("a.h5", bytes.substr(0, 200), "libhdf5");
  export_file(store, folder / "out.h5");
  CHECK(reports == 0);
  CHECK(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL) == 0);
  CHECK(H5Fclose(H5I_INVALID_HID) < 0);
  CHECK(reports == 1);
  CHECK(H5Zfilter_avail(lzf) == had_lzf);
  check(H5Eset_auto2(H5E_DEFAULT, original, original_data));
}

TEST_CASE_FIXTURE(Hdf5Fixture, "threads import and export at once") {
  const Path source = file("in.h5", one_chunk(H5Z_FILTER_DEFLATE, deflated(counting(100))));
  const Names names{"a", "b", "c", "d"};
  {
    std::vector<std::jthread> threads;
    for (const std::string& name : names) {
      threads.emplace_back([&] {
        import_file(store, source, {.name = name});
        export_file(store, folder / (name + ".h5"), {.names = {name}});
        import_file(store, folder / (name + ".h5"), {.prefix = "again/"});
      });
    }
  }
  for (const std::string& name : names) CHECK(values_of(store["again/" + name]) == first_integers(100));
}

TEST_CASE_FIXTURE(Hdf5Fixture, "a child that is forked while a thread is in the library can use it") {
  const Path source = file("in.h5", one_chunk(lzf, counting(100), 1));
  std::latch is_inside(1);
  const std::jthread thread([&] {
    const formats::hdf5::LibraryScope scope;
    const auto linger = [](hid_t, const char*, void* latch) {
      static_cast<std::latch*>(latch)->count_down();
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      return 1;
    };
    H5Piterate(H5P_FILE_ACCESS_DEFAULT, nullptr, linger, &is_inside);
  });
  is_inside.wait();
  Child child([&] { expect(formats::hdf5_format().open(source, {})->contents().members.size() == 1, "one member"); });
  CHECK(child.wait() == Child::End::succeeded);
}

TEST_CASE_FIXTURE(Hdf5Fixture, "a forked child's exit does not write to its parent's export") {
  const formats::Contents contents{.members = {{.name = "g/x", .shape = {0}}}};
  const auto writer = formats::hdf5_format().create(folder / "out.h5", contents);
  const std::string before = read_file(folder / "out.h5");
  CHECK(Child([] { H5close(); }).wait() == Child::End::succeeded);
  CHECK(read_file(folder / "out.h5") == before);
  writer->finish();
  CHECK(import_file(store, folder / "out.h5").names == Names{"g/x"});
}

TEST_CASE_FIXTURE(Hdf5Fixture, "names that HDF5 would change or merge are refused") {
  store.create("a", {.data = View(1)});
  for (const std::string name : {"a//b", "/x", "x/", ".", "x/./y", "a/b/c"}) {
    store.create(name, {.data = View(2)});
    check_fails<Unsupported>("rename it", [&] { export_file(store, folder / "out.h5", {.names = {"a", name}}); });
  }
  CHECK(entries_of(folder / "") == Names{"store"});

  store.create("../..", {.data = View(3)});
  export_file(store, folder / "out.h5", {.names = {"../.."}});
  CHECK(import_file(store, folder / "out.h5", {.overwrite = true}).names == Names{"../.."});
}

TEST_CASE_FIXTURE(Hdf5Fixture, "a disk that fills at any write gives a clean error, and the library stays usable") {
  const View data = View(first_integers(6000)).reshape({60, 100});
  store.create("g/chunked", {.data = data, .chunks = Shape{20, 50}, .dims = {"y", "x"}});
  store.create("g/whole", {.data = data, .attrs = {{"note", '"' + std::string(100'000, 'a') + '"'}}});
  int room = 0;
  for (bool is_done = false; !is_done; ++room) {
    int writes = 0;
    bool is_synced = false;
    set_file_hook([&](const FileEvent& event) {
      if (event.call == FileCall::write || event.call == FileCall::sync) is_synced = event.call == FileCall::sync;
      return event.call == FileCall::write && ++writes > room ? ENOSPC : 0;
    });
    try {
      export_file(store, folder / "out.h5");
      is_done = true;
      CHECK(is_synced);
    } catch (const NoSpace&) {
      CHECK(entries_of(folder / "") == Names{"store"});
    }
    set_file_hook({});
    CHECK(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL) == 0);
  }
  CHECK(room > 7);
  import_file(store, folder / "out.h5", {.prefix = "again/"});
  CHECK(values_of(store["again/g/chunked"]) == first_integers(6000));
  CHECK(store["again/g/whole"].attrs() == store["g/whole"].attrs());
}

}  // namespace tstore::testing
