// Writers and cleaners that are killed.
#include <csignal>
#include <thread>

#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

/// After a crash a store is sound, takes writes, and gives back whatever the crash left behind.
void check_recovers(const NewStore& s) {
  REQUIRE(s.store.verify().empty());
  const Model before = observe(s.store);
  s.store.create("probe", {.data = random_ints(2000, 1)});
  for (const auto& [name, tensor] : before.contents) {
    if (tensor.mapped && !tensor.constant) s.store[name].write({}, tensor.values);
  }
  s.store.remove("probe");
  s.store.compact();
  REQUIRE(observe(s.store) == before);
  for (const std::string& name : s.store.keys()) s.store.remove(name);
  for (const auto& [name, generation] : s.store.tags()) s.store.untag(name);
  s.store.compact();
  REQUIRE(s.data_bytes() == 0);
}

TEST_CASE("a writer killed at any file call leaves every acknowledged commit, and no part of another") {
  const std::vector<Step>& steps = every_kind_of_step();
  const std::vector<Model> models = models_after(steps);
  int call = 0;
  for (;; ++call) {
    CAPTURE(call);
    const NewStore s({.sync = true});
    const auto acknowledged = shared_counter();
    const Child::End end = Child([&] {
                             const Store store = Store::open(s.path, {.mode = Mode::read_write, .threads = 1});
                             die_at_call(call);
                             for (const Step& step : steps) {
                               perform(store, step);
                               ++*acknowledged;
                             }
                           }).wait();
    if (end == Child::End::succeeded) break;
    REQUIRE(end == Child::End::killed);
    const Model found = observe(s.store);
    REQUIRE((found == models[*acknowledged] || found == models[*acknowledged + 1]));
    {
      // The journal may also have the commit that was under way.
      const ScratchFolder copy;
      std::filesystem::copy(s.path, copy.path(), std::filesystem::copy_options::recursive);
      remove_file(copy / "index.mdb");
      const std::vector<Damage> losses = repair(copy.path()).losses;
      const Model repaired = observe(Store::open(copy.path()));
      REQUIRE((repaired == found || repaired == models[*acknowledged + 1]));
      for (const Damage& loss : losses) FAIL(loss.cause);
    }
    check_recovers(s);
  }
  CHECK(call > 100);
}

TEST_CASE("a creator killed at any file call leaves a path where the store can be created") {
  for (int call = 0;; ++call) {
    CAPTURE(call);
    const ScratchFolder folder;
    const Child::End end = Child([&] {
                             die_at_call(call);
                             static_cast<void>(Store::open(folder / "s", {.mode = Mode::create_new}));
                           }).wait();
    REQUIRE(values(Store::open(folder / "s", {.mode = Mode::create_if_missing}).create("x", {.data = 1})) == Ints{1});
    if (end == Child::End::succeeded) break;
    REQUIRE(end == Child::End::killed);
  }
}

constexpr std::int64_t length = 4 * 4096;

/// Commit k sets all of "all" to k, and appends k to "count".
void commit_next(const Store& store, std::atomic<std::int64_t>& acknowledged) {
  acknowledged = store.retry([](const Transaction& transaction) {
    const std::int64_t k = transaction["count"].shape()[0];
    transaction["count"].append(std::vector{k});
    transaction["all"].write({}, k);
    return k;
  });
}

void kill_at_random_moments(bool sync, bool kill_cleaner) {
  const NewStore s({.sync = sync});
  const Ints cold = random_ints(50'000, 1);
  s.store.create("cold", {.data = cold});
  s.store.create("all", {.shape = {length}, .dtype = DType::int32, .chunks = {length / 4}, .codec = "noop"});
  s.store.create("count", {.data = Ints{0}});
  const auto acknowledged = shared_counter();
  const auto write_for_ever = [&] {
    while (true) commit_next(s.store, *acknowledged);
  };
  const auto clean_for_ever = [&] {
    while (true) s.store.compact();
  };
  Dice dice(sync ? 1 : 2);

  for (int round = 0; round < rounds(40, 1000); ++round) {
    CAPTURE(round);
    const std::int64_t before = *acknowledged;
    Child writer(write_for_ever);
    std::optional<Child> cleaner;
    if (kill_cleaner) cleaner.emplace(clean_for_ever);
    wait_for(*acknowledged, before + 1);
    std::this_thread::sleep_for(std::chrono::microseconds(dice.between(0, 8000)));
    if (cleaner) REQUIRE(cleaner->kill() == Child::End::killed);
    REQUIRE(writer.kill() == Child::End::killed);

    const Snapshot snapshot = s.reopen(Mode::read).snapshot();
    const std::int64_t k = snapshot["count"].shape()[0] - 1;
    REQUIRE(k >= *acknowledged);
    REQUIRE(values(snapshot["count"]) == arange(k + 1));
    REQUIRE(values(snapshot["all"]) == Ints(length, k));
    REQUIRE(values(snapshot["cold"]) == cold);
    REQUIRE(s.store.verify().empty());
  }
  commit_next(s.store, *acknowledged);
  CHECK(s.data_bytes() <= s.store.usage().live_bytes * 3 / 2 + (32 << 20));
  check_recovers(s);
}

TEST_CASE("a writer killed at random moments loses no acknowledged commit") {
  kill_at_random_moments(true, false);
  kill_at_random_moments(false, false);
}

TEST_CASE("a cleaner killed at random moments, beside a writer, loses nothing") { kill_at_random_moments(true, true); }

}  // namespace
}  // namespace tstore::testing
