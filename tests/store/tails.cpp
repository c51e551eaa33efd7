// Small appends, which the index holds until their chunk is written.
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

/// 0 and 1 are in the chunk's record, and 2 and 3 in the tail.
struct WithTail : NewStore {
  WithTail() {
    x.append(2);
    x.append(Ints{3});
  }
  Tensor x = store.create("x", {.data = Ints{0, 1}, .chunks = {10}});
};

TEST_CASE("a small append writes no segment and syncs none, until its chunk is full") {
  const NewStore s({.sync = true});
  const Tensor x = s.store.create("x", {.shape = Shape{0, 4}, .dtype = DType::int32, .chunks = {100, 4}});
  int commits = 0;
  int flushes = 0;
  const ScopedFileHook hook([&](const FileEvent& event) {
    commits += event.call == FileCall::commit ? 1 : 0;
    flushes += event.call == FileCall::sync || event.call == FileCall::sync_folder ? 1 : 0;
    return 0;
  });
  const Ints all = arange(400);
  const View rows = View(all).reshape({100, 4});
  for (int row = 0; row < 99; ++row) CHECK(x.append(rows.take(0, row)) == row);
  CHECK(commits == 99);
  CHECK(flushes == 0);
  CHECK(s.files_in("data").empty());
  CHECK(x.info().stored_bytes == 99 * 16);
  x.append(rows.take(0, 99));
  CHECK(s.files_in("data").size() == 1);
  CHECK(values(x) == all);
}

TEST_CASE("a long run of appends reads back after each, whatever the cache holds") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.shape = Shape{0}, .dtype = DType::int32, .chunks = {600}, .fill_value = 7});
  for (int row = 0; row < 700; ++row) {
    x.append(row);
    REQUIRE(values(x) == arange(row + 1));
    REQUIRE(values(x, {-1}) == Ints{row});
  }
  CHECK(s.store.verify().empty());
}

TEST_CASE_FIXTURE(WithTail, "a transaction that writes or grows the last chunk keeps the rows appended beside it") {
  Transaction transaction = foreign_transaction(store);
  transaction["x"].write({2}, 20);
  x.append(4);
  transaction.commit();
  CHECK(values(x) == Ints{0, 1, 20, 3, 4});

  x.append(5);
  Transaction growing = foreign_transaction(store);
  growing["x"].resize({12});
  x.write({5}, 50);
  growing.commit();
  CHECK(values(x) == Ints{0, 1, 20, 3, 4, 50, 0, 0, 0, 0, 0, 0});
  CHECK(store.verify().empty());
}

TEST_CASE_FIXTURE(WithTail, "a transaction that read the tail conflicts with a write that leaves only the fill value") {
  const Tensor y = store.create("y", {.shape = Shape{0}, .dtype = DType::int32, .chunks = {10}});
  y.append(5);
  Transaction transaction = foreign_transaction(store);
  transaction["x"].write({0}, transaction["y"].read({0}));
  y.write({0}, 0);
  CHECK_THROWS_AS(transaction.commit(), Conflict);
}

TEST_CASE_FIXTURE(WithTail, "a tail is in tags, copies, backups and the list of written chunks") {
  const Tensor y = store.create("y", {.shape = Shape{0}, .dtype = DType::int32, .chunks = {10}});
  y.append(5);
  store.tag("v1");
  x.append(4);
  store.remove("y");
  store.compact();
  store.backup(folder / "copy");
  const Store copy = Store::open(folder / "copy", {.mode = Mode::read_write});
  CHECK(copy.verify().empty());
  CHECK(values(copy["x"]) == arange(5));
  copy.restore("v1");
  copy["x"].append(9);
  CHECK(values(copy["x"]) == Ints{0, 1, 2, 3, 9});
  CHECK(values(copy.copy(copy["y"], "z")) == Ints{5});
  int boxes = 0;
  for (const char* name : {"x", "y"}) copy[name].for_each_written([&](const Box&) { ++boxes; });
  CHECK(boxes == 2);
}

TEST_CASE("with no journal and any one page zeroed, a tail is back or named") {
  int pages = 1;
  for (int page = 0; page < pages; ++page) {
    CAPTURE(page);
    const WithTail s;
    s.store.close();
    std::filesystem::remove_all(s.path / "journal");
    std::string index = read_file(s.path / "index.mdb");
    pages = static_cast<int>(index.find_last_not_of('\0') / 4096 + 1);
    write_file(s.path / "index.mdb", index.replace(std::size_t{4096} * page, 4096, 4096, '\0'));
    if (repair(s.path).losses.empty()) CHECK(values(s.reopen()["x"]) == arange(4));
    CHECK(s.reopen().verify().empty());
  }
}

}  // namespace
}  // namespace tstore::testing
