// Transactions: atomicity, merging and conflicts.
#include <thread>

#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

struct Race : NewStore {
  Tensor x = store.create("x", {.data = Ints{1, 2, 3, 4, 5, 6}, .chunks = {4}});
  Tensor y = store.create("y", {.data = Ints{0}});
  Transaction transaction = foreign_transaction(reopen());
};

TEST_CASE_FIXTURE(Race, "a transaction reads its own writes, and others see all of them or none") {
  transaction["x"].write({1}, 20);
  CHECK(transaction["x"].append(Ints{7}) == 6);
  transaction["x"].update_attrs({{"k", "1"}});
  transaction.remove("y");
  transaction.rename("x", "y");
  transaction.create("x", {.data = Ints{9}, .storage = Storage::mapped});
  transaction.copy(transaction["y"], "z");
  transaction.create("gone", {.data = 1, .storage = Storage::mapped});
  transaction.remove("gone");
  transaction.update_attrs({{"s", "2"}});
  CHECK(transaction.keys() == Names{"x", "y", "z"});
  CHECK(values(transaction["y"]) == Ints{1, 20, 3, 4, 5, 6, 7});
  CHECK(values(x) == Ints{1, 2, 3, 4, 5, 6});
  CHECK(store.keys() == Names{"x", "y"});

  const Tensor inside = transaction["z"];
  CHECK(transaction.commit() == 3);
  CHECK(x.name() == "y");
  CHECK(values(store["z"]) == Ints{1, 20, 3, 4, 5, 6, 7});
  CHECK(store["z"].attrs() == Attributes{{"k", "1"}});
  CHECK(values(store["x"]) == Ints{9});
  CHECK(store.attrs() == Attributes{{"s", "2"}});
  CHECK(files_in("mapped").size() == 1);
  CHECK_THROWS_WITH_AS(values(inside), doctest::Contains("committed"), InvalidArgument);
}

TEST_CASE("a rollback leaves nothing, not even disk space") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  const std::uint64_t before = s.data_bytes();
  {
    const Transaction transaction = s.store.transaction({.tag = "never"});
    transaction["x"].append(random_ints(4 << 20, 1));
    transaction.create("m", {.data = arange(10'000), .storage = Storage::mapped});
    CHECK(s.data_bytes() > (16U << 20));
  }
  CHECK(s.data_bytes() <= before + 8192);
  CHECK(s.store.tags().empty());
  x.append(Ints{2});
  s.store.compact();
  CHECK(values(x) == Ints{1, 2});
}

TEST_CASE_FIXTURE(Race, "blind writes to different elements of one chunk are merged") {
  transaction["x"].write({0}, 10);
  transaction["x"].write({Indices{2, 5}}, Ints{30, 60});
  x.write({Slice{1, 3}}, Ints{-2, -3});
  x.append(Ints{7});
  transaction.commit();
  CHECK(values(x) == Ints{10, -2, 30, 4, 5, 60, 7});
}

TEST_CASE_FIXTURE(Race, "overwriting an edge chunk keeps the rows appended to it meanwhile") {
  transaction["x"].write({Slice{4, 6}}, 0);
  x.append(Ints{7});
  transaction.commit();
  CHECK(values(x) == Ints{1, 2, 3, 4, 0, 0, 7});
}

TEST_CASE_FIXTURE(Race, "an append goes after the rows committed since the transaction began") {
  transaction["x"].write({4}, 50);
  x.append(Ints{7});
  CHECK(transaction["x"].append(Ints{8}) == 7);
  CHECK(values(transaction["x"]) == Ints{1, 2, 3, 4, 50, 6, 7, 8});
  transaction.commit();
  CHECK(values(x) == Ints{1, 2, 3, 4, 50, 6, 7, 8});
}

TEST_CASE_FIXTURE(Race, "a change to anything that a transaction relied on is a conflict") {
  SUBCASE("a chunk") {
    values(transaction["x"], {0});
    x.write({3}, 0);
  }
  SUBCASE("an absent chunk") {
    transaction.close();
    x.resize({12});
    Transaction late = foreign_transaction(reopen());
    values(late["x"], {11});
    late["y"].write({}, 1);
    x.write({11}, 1);
    CHECK_THROWS_AS(late.commit(), Conflict);
    return;
  }
  SUBCASE("a shape") {
    CHECK(transaction["x"].shape() == Shape{6});
    x.append(Ints{7});
  }
  SUBCASE("the end that an index counted from") {
    transaction["x"].write({-1}, 0);
    x.append(Ints{7});
  }
  SUBCASE("attributes") {
    CHECK(transaction["x"].attrs().empty());
    x.update_attrs({{"k", "1"}});
  }
  SUBCASE("a listing") {
    CHECK(transaction.keys("new/").empty());
    store.create("new/a", {.data = 1});
  }
  SUBCASE("an absent name") {
    transaction.create("z", {.data = 1});
    store.create("z", {.data = 2});
  }
  SUBCASE("a tensor that is shrunk and grown back") {
    transaction["x"].write({5}, 0);
    x.resize({2});
    x.resize({6});
  }
  SUBCASE("a tensor that is frozen") {
    transaction["x"].write({5}, 0);
    x.freeze();
  }
  SUBCASE("a tensor that is deleted") {
    transaction["x"].write({5}, 0);
    store.remove("x");
  }
  SUBCASE("the chunks that its shrink cuts off") {
    transaction["x"].resize({1});
    x.write({5}, 0);
  }
  transaction["y"].write({}, 1);
  CHECK_THROWS_AS(transaction.commit(), Conflict);
  CHECK(values(y) == Ints{0});
}

TEST_CASE_FIXTURE(Race, "changes to what a transaction did not read are no conflict") {
  transaction["y"].write({}, transaction["x"].read({Slice{0, 1}}));
  CHECK(transaction.keys("other/").empty());
  x.write({5}, 0);
  x.append(Ints{7});
  y.update_attrs({{"k", "1"}});
  store.create("z", {.data = 1});
  store.compact();
  transaction.commit();
  CHECK(values(y) == Ints{1});
  CHECK(y.attrs().size() == 1);
}

TEST_CASE_FIXTURE(Race, "a bad argument leaves a transaction usable, and a failure part-way ends it") {
  transaction["x"].write({0}, 10);
  CHECK_THROWS_AS(transaction["x"].write({}, 0.5), InvalidArgument);
  CHECK_THROWS_AS(transaction.create("y", {.data = 1}), Exists);
  CHECK(values(transaction["x"], {0}) == Ints{10});
  {
    const ScopedFileHook full([](const FileEvent& event) { return event.call == FileCall::write ? ENOSPC : 0; });
    CHECK_THROWS_AS(transaction["x"].write({}, 7), NoSpace);
  }
  CHECK_THROWS_WITH_AS(transaction.commit(), doctest::Contains("rolled back"), InvalidArgument);
  CHECK(values(x, {0}) == Ints{1});
}

TEST_CASE("a thread with a transaction open cannot write around it") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  const Tensor m = s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  {
    const Transaction transaction = s.store.transaction();
    CHECK_THROWS_WITH_AS(x.write({}, 2), doctest::Contains("transaction open"), InvalidArgument);
    CHECK_THROWS_AS(m.write({}, 2), InvalidArgument);
    CHECK_THROWS_AS(s.store.remove("x"), InvalidArgument);
    CHECK(values(x) == Ints{1});
  }
  x.write({}, 3);
  CHECK(values(x) == Ints{3});
}

TEST_CASE_FIXTURE(Race, "retry runs the function again after a conflict, and returns its result") {
  int runs = 0;
  const int result = reopen().retry([&](const Transaction& attempt) {
    const int old = attempt["y"].read().item<int>();
    if (++runs == 1) std::thread([&] { y.write({}, 40); }).join();
    attempt["y"].write({}, old + 2);
    return old;
  });
  CHECK(runs == 2);
  CHECK(result == 40);
  CHECK(values(y) == Ints{42});
}

TEST_CASE_FIXTURE(Race, "waiting for another's append ends in Busy, or in Conflict where it could deadlock") {
  transaction["x"].append(Ints{7});
  const Store impatient = Store::open(path, {.mode = Mode::read_write, .busy_timeout = std::chrono::milliseconds(5)});
  CHECK_THROWS_AS(impatient["x"].append(Ints{8}), Busy);
  const Transaction rival = impatient.transaction();
  rival["y"].append(Ints{1});
  CHECK_THROWS_AS(rival["x"].append(Ints{8}), Conflict);
  transaction["y"].append(Ints{2});
  transaction.commit();
  CHECK(values(y) == Ints{0, 2});
}

TEST_CASE("a copy over its own source keeps an append made meanwhile") {
  const NewStore s;
  const Tensor m = s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  bool appended = false;
  const auto append_once = [&](std::uint64_t, std::uint64_t) {
    if (!std::exchange(appended, true)) s.reopen()["m"].append(Ints{2});
  };
  CHECK(values(s.store.copy(m, "m", {.storage = Storage::chunked, .overwrite = true, .progress = append_once})) ==
        Ints{1, 2});
}

TEST_CASE_FIXTURE(Race, "a merge that fails part-way ends the transaction") {
  transaction["x"].write({0}, 10);
  x.write({1}, 20);
  y.append(Ints{1});
  {
    const ScopedFileHook full([](const FileEvent& event) { return event.call == FileCall::write ? ENOSPC : 0; });
    CHECK_THROWS_AS(transaction["y"].append(Ints{2}), NoSpace);
  }
  CHECK_THROWS_WITH_AS(transaction.commit(), doctest::Contains("rolled back"), InvalidArgument);
}

TEST_CASE("no handle to the store can write around this thread's transaction") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1}});
  const Store second = s.reopen();
  {
    const Transaction transaction = s.store.transaction();
    CHECK_THROWS_WITH_AS(second["x"].write({}, 2), doctest::Contains("has a transaction open"), InvalidArgument);
  }
  CHECK(values(second["x"]) == Ints{1});
}

TEST_CASE("reading one attribute conflicts with a change to that one alone") {
  for (const char* changed : {"read", "other", "absent"}) {
    const NewStore s;
    s.store.update_attrs({{"read", "1"}, {"other", "1"}});
    Transaction transaction = s.store.transaction();
    CHECK(transaction.attr("read") == "1");
    CHECK_FALSE(transaction.attr("absent").has_value());
    transaction.update_attrs({{"written", "3"}});
    std::thread([&] { s.store.update_attrs({{changed, "2"}}); }).join();
    if (changed == std::string_view("other")) {
      transaction.commit();
      CHECK(s.store.attrs() == Attributes{{"other", "2"}, {"read", "1"}, {"written", "3"}});
    } else {
      CHECK_THROWS_AS(transaction.commit(), Conflict);
    }
  }
}

}  // namespace
}  // namespace tstore::testing
