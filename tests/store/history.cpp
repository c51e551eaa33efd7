// Snapshots, tags, the log and waiting.
#include <unistd.h>

#include <thread>

#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

using namespace std::chrono_literals;

TEST_CASE("a snapshot shows its generation through overwrites, deletes and compaction") {
  const NewStore s;
  const Ints data = random_ints(100'000, 1);
  const Tensor x = s.store.create("x", {.data = data, .attrs = {{"k", "1"}}});
  const Snapshot snapshot = s.store.snapshot();
  x.write({}, 1);
  x.update_attrs({{"k", "2"}});
  s.store.remove("x");
  s.store.compact();
  CHECK(snapshot.generation() == 1);
  CHECK(values(snapshot["x"]) == data);
  CHECK(snapshot["x"].attrs().at("k") == "1");
  CHECK_THROWS_AS(snapshot["x"].write({}, 1), ReadOnly);
  CHECK(values(s.store.copy(snapshot["x"], "back")) == data);
}

TEST_CASE("a generation can be opened while it is held, and is Expired afterwards") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  const Snapshot held = s.store.snapshot();
  for (int value = 2; value <= 5; ++value) x.write({}, value);
  CHECK(values(s.store.snapshot(Generation{1})["x"]) == Ints{1});
  CHECK_THROWS_AS(static_cast<void>(s.store.snapshot(Generation{2})), Expired);
  CHECK_THROWS_AS(static_cast<void>(s.store.snapshot(Generation{99})), NotFound);
  held.close();
  x.write({}, 6);
  CHECK_THROWS_AS(static_cast<void>(s.store.snapshot(Generation{1})), Expired);
}

TEST_CASE("tags are listed, cannot be reused, and outlive their removal in open snapshots") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  CHECK(s.store.tag("v1") == 2);
  CHECK_THROWS_AS(s.store.tag("v1"), Exists);
  CHECK_THROWS_AS(s.store.retry([](const Transaction& transaction) { transaction["x"].write({}, 9); }, {.tag = "v1"}),
                  Exists);
  x.write({}, 2);
  CHECK(s.store.tags() == std::map<std::string, Generation>{{"v1", 2}});
  const Snapshot tagged = s.store.snapshot("v1");
  s.store.untag("v1");
  s.store.compact();
  CHECK(values(tagged["x"]) == Ints{1});
  CHECK_THROWS_AS(s.store.untag("v1"), NotFound);
  CHECK_THROWS_AS(s.store.restore("v1"), NotFound);
  CHECK_THROWS_AS(static_cast<void>(s.store.snapshot("v1")), NotFound);
}

TEST_CASE("restore brings back names, shapes, values and attributes without copying data") {
  const NewStore s;
  const Ints data = random_ints(100'000, 1);
  s.store.create("a", {.data = data, .attrs = {{"k", "1"}}});
  s.store.create("b", {.data = Ints{2}});
  const Tensor mapped = s.store.create("m", {.data = Ints{3}, .storage = Storage::mapped});
  s.store.tag("v1");
  s.store["a"].resize({5});
  s.store.remove("b");
  s.store.rename("a", "b");
  s.store.create("c", {.data = 1});
  s.store.update_attrs({{"late", "true"}});
  mapped.write({}, 4);
  const std::uint64_t before = s.data_bytes();
  s.store.restore("v1", {.mapped = Mapped::skip});
  CHECK(s.data_bytes() <= before);
  s.store.untag("v1");
  s.store.compact();
  CHECK(s.store.keys() == Names{"a", "b", "m"});
  CHECK(values(s.store["a"]) == data);
  CHECK(s.store["a"].attrs().size() == 1);
  CHECK(values(s.store["b"]) == Ints{2});
  CHECK(values(mapped) == Ints{4});
  CHECK(s.store.attrs().empty());
}

TEST_CASE("restore refuses to replace a tensor that tags leave out") {
  const NewStore s;
  s.store.create("x", {.data = 1});
  s.store.tag("v1");
  s.store.create("x", {.data = 2, .storage = Storage::mapped, .overwrite = true});
  CHECK_THROWS_AS(s.store.restore("v1", {.mapped = Mapped::skip}), Exists);
  CHECK(values(s.store["x"]) == Ints{2});
}

TEST_CASE("the log tells when, who and what, and is bounded") {
  const NewStore s;
  const auto start = std::chrono::system_clock::now();
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  s.store.retry(
      [](const Transaction& transaction) {
        transaction["x"].append(Ints{2});
        for (int i = 0; i < 40; ++i) transaction.create(std::to_string(i), {.data = i});
      },
      {.tag = "v1"});
  const std::vector<LogEntry> log = s.store.log();
  REQUIRE(log.size() == 2);
  CHECK(log[0].changes.at(0).action == "create");
  CHECK(log[1].generation == 2);
  CHECK(log[1].time >= start);
  CHECK(log[1].process == getpid());
  CHECK(log[1].changes.at(0).action == "append");
  CHECK(log[1].changes.at(0).name == "x");
  CHECK(log[1].changes.size() + log[1].omitted_changes == 42);
  for (int i = 0; i < 1010; ++i) x.write({0}, i);
  CHECK(s.store.log().size() == 1000);
  CHECK(s.store.log().back().generation == 1012);
}

TEST_CASE("wait returns with a later generation, or with nothing after its timeout") {
  const NewStore s;
  CHECK_FALSE(s.store.wait(0, 1ms).has_value());
  const std::jthread writer([&] { s.store.create("x", {.data = 1}); });
  CHECK(s.store.wait(0) == 1);
}

TEST_CASE("restore refuses a tag that lacks a mapped tensor's elements, unless told to skip it") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  const Tensor m = s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  s.store.tag("v1", {.mapped = Mapped::skip});
  x.write({}, 2);
  m.write({}, 2);
  CHECK_THROWS_WITH_AS(s.store.restore("v1"), doctest::Contains("lacks the elements of 'm'"), Unsupported);
  CHECK(values(x) == Ints{2});
  s.store.restore("v1", {.mapped = Mapped::skip});
  CHECK(values(x) == Ints{1});
  CHECK(values(m) == Ints{2});
}

TEST_CASE("restore leaves a frozen tensor frozen") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  s.store.tag("v1");
  x.freeze();
  s.store.restore("v1");
  CHECK(x.constant());
  CHECK_THROWS_AS(x.write({}, 2), ReadOnly);
}

}  // namespace
}  // namespace tstore::testing
