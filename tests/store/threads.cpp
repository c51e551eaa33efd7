// Many threads on one store. ThreadSanitizer runs these too.
#include <thread>

#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

void in_threads(int count, const std::function<void(int)>& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int number = 0; number < count; ++number) threads.emplace_back([&, number] { CHECK_NOTHROW(work(number)); });
}

TEST_CASE("threads that write inside one chunk and append to it lose nothing") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.shape = {4}, .dtype = DType::int32});
  in_threads(4, [&](int thread) {
    for (int round = 1; round <= 50; ++round) {
      x.write({thread}, round);
      const std::int64_t row = x.append(Ints{thread * 50 + round - 1});
      CHECK(values(x, {Indices{thread, row}}) == Ints{round, thread * 50 + round - 1});
    }
  });
  Ints appended = values(x, {Slice{4}});
  std::ranges::sort(appended);
  CHECK(appended == arange(200));
}

TEST_CASE("readers see whole commits while other threads write, compact, verify and back up") {
  const NewStore s({.sync = false, .cache_bytes = 2 << 20});
  const Tensor x = s.store.create("x", {.shape = {200'000}, .dtype = DType::int32, .codec = "noop"});
  std::atomic<bool> done = false;
  const auto is_uniform = [](const Ints& ints) { return std::ranges::count(ints, ints[0]) == std::ssize(ints); };
  in_threads(4, [&](int thread) {
    for (int round = 1; !done; ++round) {
      if (thread == 0) {
        x.write({}, round);
        done = round == 100;
      } else if (thread == 1) {
        CHECK(is_uniform(values(x, {Slice{.step = 1000}})));
      } else if (thread == 2) {
        const Snapshot snapshot = s.store.snapshot();
        CHECK(values(snapshot["x"], {0}) == values(snapshot["x"], {-1}));
      } else {
        s.store.compact();
        CHECK(s.store.verify().empty());
        const ScratchFolder copy;
        s.store.backup(copy / "s");
        CHECK(is_uniform(values(Store::open(copy / "s")["x"], {Slice{.step = 1000}})));
      }
    }
  });
}

TEST_CASE("transactions in threads keep an invariant") {
  const NewStore s;
  const Tensor counter = s.store.create("counter", {.data = 0});
  const Tensor rows = s.store.create("rows", {.shape = {0}, .dtype = DType::int32, .storage = Storage::mapped});
  in_threads(4, [&](int) {
    for (int round = 0; round < 25; ++round) {
      s.store.retry([](const Transaction& transaction) {
        const int count = transaction["counter"].read().item<int>();
        transaction["rows"].append(Ints{count});
        transaction["counter"].write({}, count + 1);
      });
    }
  });
  CHECK(values(counter) == Ints{100});
  CHECK(values(rows) == arange(100));
}

TEST_CASE("threads can share a transaction, and open and close one store at once") {
  const NewStore s;
  s.store.retry([](const Transaction& transaction) {
    const Tensor x = transaction.create("x", {.shape = {4}, .dtype = DType::int32});
    in_threads(4, [&](int thread) { x.write({thread}, thread); });
  });
  s.store.close();
  in_threads(4, [&](int thread) {
    for (int round = 0; round < 25; ++round) s.reopen()["x"].write({thread}, thread * round);
  });
  CHECK(values(s.reopen()["x"]) == Ints{0, 24, 48, 72});
}

}  // namespace
}  // namespace tstore::testing
