// Appenders and followers.
#include <future>
#include <thread>

#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

using namespace std::chrono_literals;

struct Log : NewStore {
  Tensor x = store.create("x", {.shape = Shape{0}, .dtype = DType::int32});
};

TEST_CASE_FIXTURE(Log, "an appender commits when it is full, flushed, destroyed, or its store is closed") {
  std::optional log = x.appender({.flush_every = std::nullopt, .buffer_bytes = 40});
  for (int row = 0; row < 11; ++row) log->append(row);
  CHECK(values(x) == arange(10));
  log->flush();
  log->append(11.0);
  CHECK(values(x) == arange(11));
  log.reset();
  CHECK(values(x) == arange(12));
  const Appender last = x.appender();
  last.append(12);
  store.close();
  CHECK(values(reopen()["x"]) == arange(13));
  CHECK_THROWS_WITH_AS(last.append(13), doctest::Contains("closed"), InvalidArgument);
}

TEST_CASE_FIXTURE(Log, "a bad row is refused at once, and the others stay") {
  const Appender log = x.appender();
  log.append(0);
  CHECK_THROWS_WITH_AS(log.append(Ints{1, 2}), doctest::Contains("a row has shape ()"), InvalidArgument);
  CHECK_THROWS_AS(log.append(1.5), InvalidArgument);
  log.close();
  CHECK(values(x) == Ints{0});
  CHECK_THROWS_AS(std::ignore = store.transaction()["x"].appender(), InvalidArgument);
  x.freeze();
  CHECK_THROWS_AS(std::ignore = x.appender(), ReadOnly);
}

TEST_CASE_FIXTURE(Log, "a transaction keeps out new rows, but not those from before it") {
  std::optional log = x.appender({.flush_every = std::nullopt});
  log->append(0);
  const Transaction transaction = store.transaction();
  CHECK_THROWS_AS(log->append(1), InvalidArgument);
  log.reset();
  CHECK(values(x) == Ints{0});
}

TEST_CASE_FIXTURE(Log, "closing stops a thread that keeps appending, and has all the rows that it took") {
  const Appender log = x.appender({.flush_every = 1ms});
  auto taken = std::async(std::launch::async, [&] {
    int row = 0;
    while (error_of([&] { log.append(row); }).empty()) ++row;
    return row;
  });
  CHECK(x.follow().next());
  log.close();
  const Ints stored = values(x);
  CHECK(stored == arange(taken.get()));
}

TEST_CASE_FIXTURE(Log, "a timed flush that fails is reported, and loses and repeats no row") {
  std::atomic<bool> is_full = true;
  const ScopedFileHook hook(
      [&](const FileEvent& event) { return event.call == FileCall::commit && is_full ? ENOSPC : 0; });
  const Appender log = x.appender({.flush_every = 1ms});
  int taken = 0;
  for (; error_of([&] { log.append(taken); }).empty(); ++taken) std::this_thread::sleep_for(1ms);
  CHECK_THROWS_AS(log.close(), NoSpace);
  is_full = false;
  log.close();
  CHECK(taken > 0);
  CHECK(values(x) == arange(taken));
}

TEST_CASE_FIXTURE(Log, "a follower gets each row of several threads once and in order, with no flush asked for") {
  constexpr int count = 3000;
  const Appender log = x.appender({.flush_every = 2ms, .buffer_bytes = 1000});
  const auto produce = [&](int first) {
    for (int row = first; row < count; row += 2) log.append(row);
  };
  const std::array producers{std::async(std::launch::async, produce, 0), std::async(std::launch::async, produce, 1)};
  Follower follower = x.follow(0, 60s);
  Ints seen;
  while (seen.size() < count) std::ranges::copy(follower.next().value().to_vector<std::int32_t>(), back_inserter(seen));
  CHECK(seen == values(x));
  const auto odd = std::ranges::stable_partition(seen, [](int row) { return row % 2 == 0; });
  std::ranges::inplace_merge(seen, odd.begin());
  CHECK(seen == arange(count));
}

TEST_CASE_FIXTURE(Log, "a follower notices a shrink that a freeze followed") {
  x.append(Ints{1, 2});
  Follower follower = x.follow(0, 1ms);
  CHECK(follower.next());
  x.resize({0});
  x.append(Ints{7, 2});
  x.freeze();
  CHECK_THROWS_AS(std::ignore = follower.next(), Conflict);
}

TEST_CASE_FIXTURE(Log, "a follower ends at its timeout or a freeze, and notices a shrink that was grown over") {
  x.append(arange(5));
  Follower follower = x.follow(-2, 1ms);
  CHECK(follower.next().value().to_vector<std::int32_t>() == Ints{3, 4});
  CHECK_FALSE(follower.next());
  x.resize({1});
  x.append(arange(9));
  CHECK_THROWS_AS(std::ignore = follower.next(), Conflict);
  Follower endless = x.follow();
  x.freeze();
  CHECK_THROWS_AS(std::ignore = follower.next(), Conflict);
  CHECK(endless.next().value().size() == 10);
  CHECK_FALSE(endless.next());
}

}  // namespace
}  // namespace tstore::testing
