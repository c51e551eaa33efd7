// Damaged files give Corrupt, never wrong values.
#include "store/generations/index_write.hpp"
#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;

/// Whether the damage was noticed. If not, everything must read as it should.
bool is_reported(const Path& path, const Model& expected) {
  try {
    const Store store = Store::open(path);
    const bool listed = !store.verify().empty();
    try {
      CHECK(observe(store) == expected);
    } catch (const Corrupt& error) {
      CAPTURE(std::string(error.what()));
      CHECK(listed);
    }
    return listed;
  } catch (const Corrupt&) {
    return true;
  }
}

TEST_CASE("every flipped byte of a segment is caught") {
  const NewStore s;
  const Ints data = arange(600);
  s.store.create("x", {.data = data, .chunks = {200}});
  s.store.close();
  const Model expected{{{"x", {data}}}, {}};
  const Path segment = s.files_in("data").at(0);
  for (std::uint64_t offset = 0; offset < fs::file_size(segment); ++offset) {
    CAPTURE(offset);
    flip_byte(segment, offset);
    REQUIRE(is_reported(s.path, expected));
    flip_byte(segment, offset);
  }
  CHECK_FALSE(is_reported(s.path, expected));
}

/// Where each entry's key, value and checksum are in the file, which may also hold copies that LMDB has freed.
std::vector<std::vector<ByteRange>> places_of_index_entries(const Path& path) {
  const std::string file = read_file(path / "index.mdb");
  index::Database database(path, {});
  const index::Transaction transaction(database, index::Transaction::Kind::read);
  std::vector<std::vector<ByteRange>> places;
  for (std::size_t table = 0; table < index::table_count; ++table) {
    transaction.scan(static_cast<index::Table>(table), {}, [&](const index::Entry& entry) {
      const std::string bytes = std::string(entry.key) + std::string(entry.value.data(), entry.value.size() + 8);
      places.emplace_back();
      for (auto at = file.find(bytes); at != std::string::npos; at = file.find(bytes, at + 1))
        places.back().push_back({at, bytes.size()});
      return true;
    });
  }
  return places;
}

TEST_CASE("every flipped byte of an entry in the index is caught") {
  const NewStore s;
  Ints data = arange(40);
  const Tensor x = s.store.create("x", {.data = data, .chunks = {10}, .attrs = {{"unit", "1"}}});
  s.store.tag("v1");
  x.write({15}, data[15] = 7);
  const Model expected = observe(s.store);
  s.store.close();
  const auto entries = places_of_index_entries(s.path);
  CHECK(entries.size() >= 15);
  for (const std::vector<ByteRange>& copies : entries) {
    REQUIRE_FALSE(copies.empty());
    for (std::uint64_t i = 0; i < copies[0].size; ++i) {
      CAPTURE(copies[0].offset + i);
      for (const ByteRange copy : copies) flip_byte(s.path / "index.mdb", copy.offset + i);
      REQUIRE(is_reported(s.path, expected));
      for (const ByteRange copy : copies) flip_byte(s.path / "index.mdb", copy.offset + i);
    }
  }
  CHECK_FALSE(is_reported(s.path, expected));
}

TEST_CASE("verify notices a chunk that the index has lost") {
  const NewStore s;
  s.store.create("x", {.data = arange(40), .chunks = {10}});
  const Folder folder(s.path);
  {
    const auto shared = SharedStore::open(folder, folder.open({}));
    const Patience patience;
    IndexWrite write(*shared, patience);
    write.transaction.erase(index::Table::chunks, *write.transaction.first_key(index::Table::chunks));
    write.commit();
  }
  CHECK(mentions(s.store.verify().at(0).cause, "the index lists"));
}

TEST_CASE("cutting or deleting any file is reported, unless the store can do without it") {
  const NewStore s;
  const std::vector steps(every_kind_of_step().begin(), every_kind_of_step().begin() + 12);
  for (const Step& step : steps) perform(s.store, step);
  s.store.close();
  const Model expected = models_after(steps).back();
  int files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(s.path)) {
    if (!entry.is_regular_file()) continue;
    ++files;
    const Path name = fs::relative(entry.path(), s.path);
    const auto size = static_cast<std::int64_t>(entry.file_size());
    const bool dispensable =
        name == "index.mdb-lock" || name == "index.mdb-length" || name == "writers" || name.parent_path() == "journal";
    for (const std::int64_t keep :
         {std::int64_t{-1}, std::int64_t{0}, std::int64_t{5}, size / 4, size / 2, size - 4096, size - 1}) {
      if (keep >= size || keep < -1) continue;
      CAPTURE(name);
      CAPTURE(keep);
      const ScratchFolder copy;
      fs::copy(s.path, copy.path(), fs::copy_options::recursive);
      keep < 0 ? remove_file(copy / name) : write_file(copy / name, read_file(entry.path()).substr(0, keep));
      const bool reported = is_reported(copy.path(), expected);
      if (!dispensable) CHECK(reported);
    }
  }
  CHECK(files >= 7);
}

TEST_CASE("verify names the region, the rest stays readable, and overwriting the chunk repairs it") {
  const NewStore s;
  const Ints data = random_ints(250, 1);
  const Tensor x = s.store.create("x", {.data = data, .chunks = {100}, .codec = "noop"});
  s.store.tag("v1");
  const Path segment = s.files_in("data").at(0);
  flip_byte(segment, fs::file_size(segment) - 300);

  const std::vector<Damage> damage = s.store.verify();
  REQUIRE(damage.size() == 1);
  CHECK(damage[0].tensor == "x");
  CHECK(damage[0].region.origin == Shape{200});
  CHECK(damage[0].region.shape == Shape{50});
  CHECK_FALSE(damage[0].tag.has_value());
  CHECK_THROWS_WITH_AS(values(x), doctest::Contains("at (200,)"), Corrupt);
  CHECK_THROWS_AS(x.write({200}, 1), Corrupt);
  CHECK(values(x, {Slice{0, 200}}) == Ints(data.begin(), data.begin() + 200));

  x.write(Selection(damage[0].region), std::span(data).last(50));
  s.store.compact();
  CHECK(values(x) == data);
  CHECK(s.store.verify().at(0).tag == "v1");
  s.store.untag("v1");
  CHECK(s.store.verify().empty());
}

TEST_CASE("compaction keeps the intact records of a damaged segment") {
  const NewStore s;
  const Ints data = random_ints(10'000, 1);
  const Tensor x = s.store.create("x", {.data = data, .chunks = {1000}, .codec = "noop"});
  x.write({Slice{0, 3000}}, 0);
  const Path segment = s.files_in("data").at(0);
  flip_byte(segment, 0);
  fs::resize_file(segment, fs::file_size(segment) - 10);
  const Store store = s.reopen();
  store.compact();
  CHECK(values(x, {Slice{3000, 9000}}) == Ints(data.begin() + 3000, data.begin() + 9000));
  CHECK(store.verify().size() == 1);
  x.write({Slice{9000}}, 1);
  store.compact();
  CHECK(store.verify().empty());
  CHECK_FALSE(fs::exists(segment));
}

TEST_CASE("verify checks the elements of a constant mapped tensor") {
  const NewStore s;
  s.store.create("m", {.data = arange(100), .storage = Storage::mapped, .constant = true});
  CHECK(s.store.verify().empty());
  flip_byte(s.files_in("mapped").at(0), 4096 + 77);
  CHECK(s.store.verify().at(0).tensor == "m");
}

TEST_CASE("a store that does not sync must pass verify after a reboot") {
  const NewStore s;
  s.store.create("x", {.data = arange(100)});
  s.store.close();
  const auto reboot = [&] {
    const Folder folder(s.path);
    const auto shared = SharedStore::open(folder, folder.open({}));
    const Patience patience;
    IndexWrite write(*shared, patience);
    REQUIRE(write.header.unsynced_boot != 0);
    write.header.unsynced_boot ^= 2;
    write.commit();
  };
  reboot();
  s.reopen()["x"].write({0}, 7);

  const Path segment = s.files_in("data").at(0);
  fs::resize_file(segment, fs::file_size(segment) - 1);
  CHECK(s.reopen().contains("x"));
  reboot();
  CHECK_THROWS_WITH_AS(static_cast<void>(s.reopen()), doctest::Contains("reboot"), Corrupt);
  Store::open(s.path, {.mode = Mode::read_write, .salvage = true})["x"].write({}, 1);
  CHECK(values(s.reopen()["x"]) == Ints(100, 1));
}

}  // namespace
}  // namespace tstore::testing
