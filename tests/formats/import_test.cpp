#include <tstore/repair.hpp>

#include "tests/formats/files.hpp"
#include "tools/formats/transfer/assignment.hpp"

namespace tstore::testing {
namespace {

struct Cancelled {};

void cancel_at_the_end(std::uint64_t done, std::uint64_t total) {
  if (done == total) throw Cancelled();
}

std::string rows(std::string_view shape, const std::vector<std::int32_t>& values) {
  return npy("<i4", shape, raw(values));
}

TEST_CASE_FIXTURE(FilesFixture, "no call takes a URL for a path") {
  const std::filesystem::path url = "s3://bucket/x.npy";
  store.create("x", {.data = View(1)});
  export_file(store, folder / "x.npy");
  store.push(folder_of_objects(folder / "remote"));
  const std::vector<std::function<void()>> calls{
      [&] { static_cast<void>(Store::open(url)); },
      [&] { static_cast<void>(Store::open(url, {.mode = Mode::create_new})); },
      [&] { static_cast<void>(Store::open(folder / "remote", {.cache_dir = url})); },
      [&] { static_cast<void>(repair(url)); },
      [&] { store.backup(url); },
      [&] { backup(url, folder / "backup"); },
      [&] { pull(folder_of_objects(folder / "remote"), url); },
      [&] { import_file(store, url); },
      [&] { import_files(url, {folder / "x.npy"}); },
      [&] { export_file(store, url); }};
  for (const auto& call : calls) CHECK_THROWS_WITH_AS(call(), doctest::Contains("s3:// starts a URL"), Unsupported);
}

}  // namespace

TEST_CASE_FIXTURE(FilesFixture, "files are named by their stems and imported in one commit") {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> progress;
  const Transfer transfer =
      import_files(store, {file("b.v2.npy", rows("(2,)", {1, 2})), file("a.safetensors", rows("(1,)", {3}))},
                   {.prefix = "p/",
                    .progress = [&](std::uint64_t done, std::uint64_t total) { progress.emplace_back(done, total); }});
  CHECK(transfer.names == Names{"p/b.v2", "p/a"});
  CHECK(transfer.bytes == 12);
  CHECK(progress == decltype(progress){{0, 12}, {8, 12}, {12, 12}});
  CHECK(store.generation() == 1);
  CHECK(values_of(store["p/a"]) == Integers{3});
}

TEST_CASE_FIXTURE(FilesFixture, "import options shape the new tensor") {
  const std::string bytes = rows("(2, 2)", {1, 2, 3, 300});
  const TensorInfo info = imported(bytes, {.dtype = DType::float32, .chunks = {1, 2}, .codec = "noop"}).info();
  CHECK(info.dtype == DType::float32);
  CHECK(info.chunks == Shape{1, 2});
  CHECK(info.codec == "noop");
  CHECK(values_of(imported(bytes, {.dtype = DType::uint8, .cast = Cast::saturate})) == Integers{1, 2, 3, 255});
  CHECK(imported(bytes, {.storage = Storage::mapped, .constant = true}).constant());
  CHECK(values_of(store.snapshot()["x"]) == Integers{1, 2, 3, 300});
}

TEST_CASE_FIXTURE(FilesFixture, "an import that cannot be done says why and changes nothing") {
  const std::string bytes = rows("(2,)", {1, 300});
  std::ignore = imported(rows("(1,)", {7}));
  check_refused<Exists>("x.npy", bytes, "--overwrite");
  check_refused<InvalidArgument>("x.npy", bytes, "300", {.dtype = DType::uint8, .overwrite = true});
  check_refused<InvalidArgument>("a.npy", bytes, "has shape (2,), not (1, 2)", {.shape = {1, 2}});
  check_refused<Unsupported>("a.npy", bytes, "unknown format 'gif'", {.format = "gif"});
  check_refused<Unsupported>("a.npy", bytes, "pip install 'tstore-mmap[tiff]'", {.format = "tiff"});
  check_refused<Unsupported>("a.xyz", "1 2 3", "format is not known");
  const Path good = file("a.npy", bytes);
  check_fails<Exists>("also comes from", [&] { import_files(store, {good, good}, {.overwrite = true}); });
  check_fails<NotFound>("none.npy", [&] { import_files(store, {good, folder / "none.npy"}); });
  check_fails<Corrupt>("cut.npy", [&] { import_files(store, {good, file("cut.npy", bytes.substr(0, 130))}); });
  check_fails<InvalidArgument>("folder", [&] { import_file(store, folder.path(), {.format = "npy"}); });
  check_fails<Unsupported>("device", [&] { import_file(store, "/dev/null"); });
  CHECK_THROWS_AS(import_file(store, good, {.progress = cancel_at_the_end}), Cancelled);
  CHECK(store.keys() == Names{"x"});
  CHECK(values_of(store["x"]) == Integers{7});
}

TEST_CASE_FIXTURE(FilesFixture, "a file that shrinks or changes during the import is an error") {
  const std::string header = R"({"a":{"dtype":"I32","shape":[1],"data_offsets":[0,4]},)"
                             R"("b":{"dtype":"I32","shape":[5000],"data_offsets":[4,20004]}})";
  const auto shrink = [&](std::uint64_t done, std::uint64_t) {
    if (done > 0) std::filesystem::resize_file(folder / "m.safetensors", 200);
  };
  check_refused<Corrupt>("m.safetensors", safetensors(header, counting(5001)), "cut short", {.progress = shrink});
  const auto replace = [&](std::uint64_t, std::uint64_t) { write_file(folder / "a.npy", rows("(1,)", {1})); };
  check_refused<Corrupt>("a.npy", rows("(2,)", {1, 2}), "changed", {.progress = replace});
}

TEST_CASE_FIXTURE(FilesFixture, "a failed import into a missing store leaves nothing behind") {
  const Path good = file("a.npy", rows("(2,)", {1, 300}));
  const Path fresh = folder / "new";
  CHECK_THROWS_AS(import_files(fresh, {good, file("b.npy", "")}), Corrupt);
  CHECK_THROWS_AS(import_files(fresh, {good}, {.dtype = DType::uint8}), InvalidArgument);
  CHECK_THROWS_AS(import_files(fresh, {good}, {.progress = cancel_at_the_end}), Cancelled);
  CHECK_THROWS_AS(import_files(fresh / "deeper", {good}), NotFound);
  CHECK(entries_of(folder.path()) == Names{"a.npy", "b.npy", "store"});

  import_files(fresh / "", {good});
  CHECK(values_of(Store::open(fresh)["a"]) == Integers{1, 300});
  CHECK(entries_of(folder.path()) == Names{"a.npy", "b.npy", "new", "store"});
}

TEST_CASE_FIXTURE(FilesFixture, "a store that someone else creates during the import is joined, not replaced") {
  const Path fresh = folder / "new";
  const auto create_rival = [&](std::uint64_t, std::uint64_t) {
    if (!status_of(fresh)) Store::open(fresh, {.mode = Mode::create_new}).create("theirs", {.data = View(1)});
  };
  import_files(fresh, {file("ours.npy", rows("(1,)", {2}))}, {.progress = create_rival});
  CHECK(Store::open(fresh).keys() == Names{"ours", "theirs"});
  CHECK(entries_of(folder.path()) == Names{"new", "ours.npy", "store"});
}

TEST_CASE_FIXTURE(FilesFixture, "a thread that has a transaction open cannot import around it") {
  const Path path = file("a.npy", rows("(2,)", {1, 2}));
  const Transaction transaction = store.transaction();
  check_fails<InvalidArgument>("transaction", [&] { import_file(store, path); });
  CHECK(store.generation() == 0);
}

TEST_CASE_FIXTURE(FilesFixture, "any byte but 0 is imported as the bool 1") {
  CHECK(bits_of(imported(npy("|b1", "(2, 2)", raw<std::uint8_t>({0, 255, 2, 128}), true))) ==
        raw<std::uint8_t>({0, 1, 1, 1}));
}

TEST_CASE_FIXTURE(FilesFixture, "appending stacks blocks of rows and single rows") {
  const Path block = file("block.npy", rows("(2, 2)", {1, 2, 3, 4}));
  const Path row = file("row.npy", npy("|u1", "(2,)", "\5\6"));
  const Path none = file("none.npy", rows("(0, 2)", {}));
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    const std::string name = storage == Storage::mapped ? "mapped" : "chunked";
    const ImportOptions append{.name = name, .storage = storage, .append = true};
    import_files(store, {block, none, row}, append);
    import_files(store, {row, block}, append);
    check_refused<InvalidArgument>("a.npy", rows("(1, 3)", {1, 2, 3}), "have shape (2,), but the file has shape (1, 3)",
                                   append);
    CHECK_THROWS_AS(import_files(store, {block, file("a.npy", npy("<f4", "(2,)", raw<float>({1, 1.5})))}, append),
                    InvalidArgument);
    CHECK(store[name].shape() == Shape{6, 2});
    CHECK(values_of(store[name]) == Integers{1, 2, 3, 4, 5, 6, 5, 6, 1, 2, 3, 4});
  }
}

TEST_CASE_FIXTURE(FilesFixture, "files stacked into a new tensor get a type that holds them all, in any order") {
  const Path small = file("small.npy", npy("|u1", "(1,)", "\xFF"));
  const Path negative = file("negative.npy", npy("|i1", "(1,)", "\xFF"));
  const Path half = file("half.npy", npy("<f4", "(1,)", raw<float>({0.5})));
  const Path huge = file("huge.npy", npy("<i8", "(1,)", raw<std::int64_t>({(1LL << 53) + 1})));
  import_files(store, {small, negative}, {.name = "a", .append = true});
  CHECK(store["a"].dtype() == DType::int16);
  CHECK(values_of(store["a"]) == Integers{255, -1});
  import_files(store, {small, half}, {.name = "b", .append = true});
  CHECK(store["b"].dtype() == DType::float32);
  CHECK(bits_of(store["b"]) == raw<float>({255, 0.5}));
  check_fails<InvalidArgument>("would round 9007199254740993", [&] {
    import_files(store, {huge, half}, {.name = "c", .append = true});
  });
  CHECK(store.keys() == Names{"a", "b"});
}

TEST_CASE_FIXTURE(FilesFixture, "a file is assigned to a selection by NumPy's rules, or not at all") {
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    const Tensor x = store.create("x", {.shape = {3, 2}, .dtype = DType::uint8, .storage = storage, .overwrite = true});
    const auto assign = [&](const Selection& selection, const std::string& bytes) {
      formats::assign_file(store, "x", selection, file("a.npy", bytes), {});
    };
    assign({}, rows("(1, 3, 1)", {1, 2, 3}));
    assign({Slice{.step = -2}, 1}, rows("(2,)", {8, 9}));
    check_fails<InvalidArgument>("(3,) does not fit", [&] { assign({}, rows("(3,)", {0, 0, 0})); });
    check_fails<InvalidArgument>("300", [&] { assign({}, rows("(2,)", {0, 300})); });
    check_fails<InvalidIndex>("'x'", [&] { assign({Indices{0, 3}}, rows("()", {0})); });
    CHECK(values_of(x) == Integers{1, 9, 2, 2, 3, 8});
  }
}

TEST_CASE_FIXTURE(FilesFixture, "a bad value in a file's last window leaves a mapped tensor unchanged") {
  const std::int64_t count = formats::window_bytes / 8 + 1;
  const Tensor x = store.create("x", {.shape = {count}, .dtype = DType::uint8, .storage = Storage::mapped});
  std::vector<std::int64_t> values(count, 1);
  values.back() = 300;
  const Path path = file("a.npy", npy("<i8", fmt::format("({},)", count), raw(values)));
  CHECK_THROWS_AS(formats::assign_file(store, "x", {}, path, {}), InvalidArgument);
  CHECK(x.read({0}).item<int>() == 0);
}

}  // namespace tstore::testing
