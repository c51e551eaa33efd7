// Tensors and files that are mostly unwritten. The vast ones would take hours if every element were visited.
#include <random>

#include "tests/formats/files.hpp"
#include "tools/formats/transfer/member_copy.hpp"

namespace tstore::testing {
namespace {

constexpr std::int64_t side = 1'000'000;

struct SparseFixture : FilesFixture {
  /// Exports "x", and imports it as "back".
  [[nodiscard]] Tensor there_and_back(const char* name, ExportOptions options = {}) const {
    options.names = {"x"};
    options.force = true;
    export_file(store, folder / name, options);
    import_file(store, folder / name, {.name = "back", .overwrite = true});
    return store["back"];
  }
};

}  // namespace

TEST_CASE_FIXTURE(SparseFixture, "a vast tensor goes to Zarr and HDF5 and back by what was written") {
  const Tensor x = store.create("x", {.shape = {side, side}, .dtype = DType::int32, .fill_value = View(-1)});
  x.write({5, 7}, 1);
  x.write({side - 1, 400'000}, 2);
  for (const char* name : {"x.zarr", "x.h5"}) {
    std::uint64_t reported = 0;
    const Tensor all = there_and_back(name, {.progress = [&](auto done, auto) { reported = done; }});
    CHECK(reported == 4 * side * side);
    CHECK(all.read({Indices{5, side - 1, 9}, Indices{7, 400'000, side / 2}}).to_vector<int>() == std::vector{1, 2, -1});

    const Tensor part = there_and_back(name, {.slice = {Slice{.step = -2}, Slice{1}}, .dtype = DType::float64});
    CHECK(part.shape() == Shape{side / 2, side - 1});
    CHECK(part.read({Indices{(side - 6) / 2, 0, 1}, Indices{6, 399'999, 0}}).to_vector<int>() == std::vector{1, 2, -1});
  }
}

TEST_CASE_FIXTURE(SparseFixture, "any slice of a sparse tensor is exported as it reads") {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  const auto below = [&](std::int64_t end) { return static_cast<std::int64_t>(random() % end); };
  const Shape shape{23, 17, 11};
  for (int round = 0; round < 60; ++round) {
    const Tensor x = store.create("x", {.shape = shape,
                                        .dtype = DType::int32,
                                        .chunks = {1 + below(6), 1 + below(6), 1 + below(6)},
                                        .fill_value = View(round % 3 == 0 ? 9 : 0),
                                        .attrs = {{"nd4j.order", round % 2 == 0 ? R"("c")" : R"("f")"}},
                                        .overwrite = true});
    const Shape anchor{below(23), below(17), below(11)};
    x.write({anchor[0], anchor[1], Slice{}}, 1);
    x.write({Slice{.step = 3}, anchor[1], anchor[2]}, 2);
    x.write({anchor[0], Slice{.step = 5}, anchor[2]}, 3);
    std::vector<Index> items;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t extent = shape[axis];
      switch (below(6)) {
        case 0: items.emplace_back(anchor[axis] - extent * below(2)); break;
        case 1: items.emplace_back(Indices{below(extent), anchor[axis], below(extent), anchor[axis] - extent}); break;
        case 2: items.emplace_back(Slice{-1 - below(4), std::nullopt, -1 - below(7)}); break;
        default: items.emplace_back(Slice{below(4), extent - below(4), 1 + below(4)});
      }
      if (below(8) == 0) items.emplace_back(NewAxis{});
    }
    const Selection slice(items);
    for (const char* name : {"x.zarr", "x.h5", "x.npy", "x.npz", "x.safetensors", "x.nd4j"}) {
      INFO("round ", round, " to ", std::string(name));
      CHECK(values_of(there_and_back(name, {.slice = slice})) == x.read(slice).to_vector<std::int64_t>());
    }
  }
}

TEST_CASE_FIXTURE(SparseFixture, "a flat file has holes for zeros, or is refused if it cannot fit") {
  const Tensor x = store.create("x", {.shape = {100'000, 100'000}, .dtype = DType::uint8, .chunks = {10, 10}});
  x.write({70'000, 3}, 5);
  export_file(store, folder / "x.raw");
  const File file(folder / "x.raw", File::Access::read);
  CHECK(file.status().size == 10'000'000'000);
  CHECK(file.status().disk_bytes < 100'000'000);
  std::array<std::byte, 2> found{};
  file.read(7'000'000'002, found);
  CHECK(found == std::array{std::byte{0}, std::byte{5}});

  store.create("ones", {.shape = {side * 1000, side * 1000}, .dtype = DType::uint8, .fill_value = View(1)});
  for (const char* name : {"y.npy", "y.npz", "y.safetensors", "y.csv"}) {
    CHECK_THROWS_AS(export_file(store, folder / name, {.names = {"ones"}}), NoSpace);
  }
  CHECK(entries_of(folder.path()) == Names{"store", "x.raw"});
}

TEST_CASE_FIXTURE(SparseFixture, "an unwritten element that the exported type cannot hold is an error") {
  store.create("x", {.shape = {1000, 1000}, .dtype = DType::int32, .fill_value = View(-1)}).write({0, 0}, 1);
  check_fails<InvalidArgument>("-1", [&] { export_file(store, folder / "x.h5", {.dtype = DType::uint8}); });
}

TEST_CASE_FIXTURE(SparseFixture, "assigning a sparse file clears what the file has not written") {
  const Tensor x = store.create("x", {.shape = {side, 10}, .dtype = DType::int32});
  x.write({5, 7}, 1);
  export_file(store, folder / "x.h5");
  x.write({Indices{5, 900'000}, 7}, 2);
  const auto reader = formats::hdf5_format().open(folder / "x.h5", {});
  const ProgressCallback no_progress;
  formats::Meter meter(no_progress, 0);
  formats::MemberCopy{*reader, 0, formats::Region(x.info(), {})}.run(x, meter);
  CHECK(x.read({Indices{5, 900'000}, 7}).to_vector<int>() == std::vector{1, 0});
}

}  // namespace tstore::testing
