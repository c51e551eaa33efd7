// Creating and opening stores.
#include "mmap/base/checksum.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

void patch_format(const Path& store, std::size_t offset, char value) {
  std::string format = read_file(store / "FORMAT");
  format[offset] = value;
  format.resize(format.size() - sizeof(std::uint64_t));
  write_file(store / "FORMAT", WireWriter().raw(bytes_of(format)).field(checksum(bytes_of(format))).finish());
}

TEST_CASE("only the creating modes make a store") {
  const ScratchFolder folder;
  CHECK_THROWS_AS(static_cast<void>(Store::open(folder / "s")), NotFound);
  CHECK_THROWS_AS(static_cast<void>(Store::open(folder / "s", {.mode = Mode::read_write})), NotFound);
  CHECK(list_folder(folder.path()).empty());
  Store::open(folder / "s/", {.mode = Mode::create_if_missing}).create("x", {.data = Ints{1, 2}});
  const Store again = Store::open(folder / "s", {.mode = Mode::create_if_missing});
  CHECK(values(again["x"]) == Ints{1, 2});
  CHECK(again.syncs());
  CHECK(again.path() == std::filesystem::canonical(folder / "s"));
}

TEST_CASE("an empty folder can become a store, and any other is left alone") {
  const ScratchFolder empty;
  CHECK(Store::open(empty.path(), {.mode = Mode::create_new}).generation() == 0);

  const ScratchFolder used;
  write_file(used / "notes.txt", "mine");
  CHECK(mentions(error_of([&] { static_cast<void>(Store::open(used.path(), {.mode = Mode::create_if_missing})); }),
                 "not a store"));
  CHECK_THROWS_AS(static_cast<void>(Store::open(used / "notes.txt", {.mode = Mode::create_if_missing})),
                  InvalidArgument);
  CHECK(list_folder(used.path()) == Names{"notes.txt"});
  CHECK(read_file(used / "notes.txt") == "mine");
}

TEST_CASE("a store opened for reading refuses every write, while another handle makes them") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1}});
  s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  const Store reader = s.reopen(Mode::read);
  CHECK_THROWS_AS(reader["x"].write({}, 2), ReadOnly);
  CHECK_THROWS_AS(reader["m"].write({}, 2), ReadOnly);
  CHECK_THROWS_AS(static_cast<void>(reader["m"].view(Access::write)), ReadOnly);
  CHECK_THROWS_AS(reader.remove("x"), ReadOnly);
  CHECK_THROWS_AS(reader.tag("t"), ReadOnly);
  CHECK_THROWS_AS(reader.compact(), ReadOnly);
  CHECK_THROWS_AS(static_cast<void>(reader.transaction()), ReadOnly);
  s.store["x"].write({}, 5);
  CHECK(values(reader["x"]) == Ints{5});
}

TEST_CASE("sync is fixed at creation") {
  const NewStore s;
  CHECK_FALSE(s.reopen().syncs());
  CHECK(mentions(error_of([&] { static_cast<void>(Store::open(s.path, {.sync = true})); }), "sync off"));
}

TEST_CASE("a closed store and its tensors throw, and its views and snapshots live on") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{3}});
  const View view = s.store.create("m", {.data = Ints{4}, .storage = Storage::mapped}).view();
  const Snapshot snapshot = s.store.snapshot();
  s.store.close();
  s.store.close();
  CHECK_THROWS_AS(values(x), InvalidArgument);
  CHECK_THROWS_AS(static_cast<void>(s.store.keys()), InvalidArgument);
  CHECK(view.item<int>() == 4);
  CHECK(values(snapshot["x"]) == Ints{3});
}

TEST_CASE("a newer format is refused by name") {
  const NewStore s;
  s.store.close();
  patch_format(s.path, 8, 3);
  CHECK_THROWS_WITH_AS(static_cast<void>(s.reopen(Mode::read)), doctest::Contains("format 3"), Unsupported);
  CHECK_THROWS_AS(static_cast<void>(repair(s.path)), Unsupported);
}

TEST_CASE("a store works after a copy has dropped its empty folders and LMDB's lock file") {
  const NewStore s;
  s.store.close();
  for (const char* name : {"data", "mapped", "index.mdb-lock", "index.mdb-length"})
    REQUIRE(std::filesystem::remove(s.path / name));
  const Store store = s.reopen();
  CHECK(values(store.create("x", {.data = Ints{1}})) == Ints{1});
  CHECK(values(store.create("m", {.data = Ints{2}, .storage = Storage::mapped})) == Ints{2});
}

TEST_CASE("an interrupt cancels a long write and commits nothing") {
  int calls_left = 1000;
  const NewStore s({.sync = false, .check_interrupt = [&] {
                      if (--calls_left == 0) throw std::runtime_error("stop");
                    }});
  const Tensor x = s.store.create("x", {.shape = {8 << 20}, .dtype = DType::int32});
  calls_left = 2;
  CHECK_THROWS_WITH(x.write({}, 7), "stop");
  CHECK(s.store.generation() == 1);
  CHECK(values(x, {Slice{.step = 4 << 20}}) == Ints{0, 0});
  CHECK(s.data_bytes() == 0);
}

TEST_CASE("a handle to a store that was replaced touches nothing of the new one") {
  const NewStore s;
  const Tensor old_mapped = s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  std::filesystem::rename(s.path, s.folder / "moved");
  const Store fresh = Store::open(s.path, {.mode = Mode::create_new});
  fresh.create("m", {.data = Ints{2}, .storage = Storage::mapped});
  fresh.create("x", {.data = Ints{3}});
  CHECK(fresh.id() != s.store.id());
  CHECK_THROWS_WITH_AS(s.store.compact(), doctest::Contains("replaced"), IoError);
  CHECK_THROWS_AS(s.store.update_attrs({{"k", "1"}}), IoError);
  CHECK_THROWS_AS(s.store.create("y", {.data = 1}), IoError);
  CHECK_THROWS_AS(old_mapped.write({}, 9), IoError);
  CHECK(values(fresh["m"]) == Ints{2});
  CHECK(fresh.verify().empty());
}

}  // namespace
}  // namespace tstore::testing
