// Space comes back.
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

constexpr std::uint64_t mib = 1 << 20;

TEST_CASE("under sustained random overwrite, disk use stays within its bound") {
  constexpr std::int64_t length = 12 << 20;
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = random_ints(length, 1)});
  const Ints patch = random_ints(200'000, 2);
  Dice dice(3);
  std::uint64_t worst = 0;
  for (int round = 0; round < rounds(500, 20'000); ++round) {
    const std::int64_t count = dice.between(1, std::ssize(patch));
    const std::int64_t start = dice.between(0, length - count);
    x.write({Slice{start, start + count}}, std::span(patch).first(count));
    worst = std::max(worst, s.data_bytes());
  }
  const std::uint64_t live = x.info().stored_bytes;
  CHECK(s.store.usage().live_bytes == live);
  CHECK(worst <= live * 3 / 2 + 32 * mib);
  const Ints before = values(x);
  s.store.compact();
  CHECK(s.data_bytes() <= live * 11 / 10 + 4 * mib);
  CHECK(values(x) == before);

  x.write({}, random_ints(length, 4));
  CHECK(s.data_bytes() <= live * 11 / 10 + 8 * mib);
}

TEST_CASE("the padding of many tiny synced commits is cleaned too") {
  const NewStore s({.sync = true});
  const Tensor x = s.store.create("x", {.shape = {0}, .dtype = DType::int32, .chunks = {1}});
  for (int i = 0; i < 300; ++i) x.append(Ints{i});
  CHECK(s.data_bytes() > mib);
  s.store.compact();
  CHECK(s.data_bytes() < mib / 16);
  CHECK(values(x) == arange(300));
}

TEST_CASE("deleting a tensor gives its space back at once, however many chunks it has") {
  const NewStore s;
  s.store.create("x", {.data = random_ints(100'000, 1), .chunks = {2}, .codec = "noop"});
  s.store.remove("x");
  CHECK(s.files_in("data").empty());
}

TEST_CASE("usage says which tag or snapshot holds what") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = random_ints(mib, 1)});
  const std::uint64_t size = x.info().stored_bytes;
  const Generation tagged = s.store.tag("v1");
  x.write({}, random_ints(mib, 2));
  const Snapshot snapshot = s.store.snapshot();
  x.write({Slice{0, mib / 2}}, random_ints(mib / 2, 3));

  Usage usage = s.store.usage();
  CHECK(usage.live_bytes == size);
  REQUIRE(usage.held.size() == 2);
  CHECK(usage.held[0].generation == tagged);
  CHECK(usage.held[0].tags == Names{"v1"});
  CHECK(usage.held[0].bytes == size);
  CHECK(usage.held[1].tags.empty());
  CHECK(static_cast<double>(usage.held[1].bytes) == doctest::Approx(size * 0.5).epsilon(0.001));
  CHECK(usage.live_bytes + usage.held_bytes + usage.dead_bytes == s.data_bytes());

  snapshot.close();
  s.store.untag("v1");
  s.store.compact();
  usage = s.store.usage();
  CHECK(usage.held.empty());
  CHECK(usage.dead_bytes < mib / 4);
}

TEST_CASE("a backup holds every tensor and tag, and is a store of its own") {
  const NewStore s;
  const Ints data = random_ints(100'000, 1);
  s.store.create("x", {.data = data});
  s.store.create("frozen", {.data = Ints{1}, .storage = Storage::mapped, .constant = true});
  s.store.tag("v1");
  s.store.remove("frozen");
  s.store["x"].write({}, 5);
  s.store.create("m", {.data = Ints{2}, .storage = Storage::mapped});
  const Tensor temporary = s.store.create("tmp", {.data = 1, .storage = Storage::mapped, .persistent = false});
  s.reopen(Mode::read).backup(s.folder / "copy");
  CHECK_THROWS_AS(s.store.backup(s.folder / "copy"), Exists);

  const Store copy = Store::open(s.folder / "copy", {.mode = Mode::read_write});
  CHECK(copy.verify().empty());
  CHECK(copy.keys() == Names{"m", "x"});
  CHECK(values(copy.snapshot("v1")["x"]) == data);
  CHECK(values(copy.snapshot("v1")["frozen"]) == Ints{1});
  copy["m"].append(Ints{3});
  copy["x"].write({0}, 6);
  CHECK(values(s.store["m"]) == Ints{2});
  CHECK(values(s.store["x"], {0}) == Ints{5});
}

}  // namespace
}  // namespace tstore::testing
