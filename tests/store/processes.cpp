// Many processes on one store.
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "mmap/permissions.hpp"
#include "store/disk/lock_table.hpp"
#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;
using End = Child::End;

TEST_CASE("our threads leave a signal that the program has blocked for it to take") {
  const NewStore s({.sync = true});
  CHECK(run_children(1, [&](int) {
    const Tensor x = s.store.create("x", {.data = random_ints(4 << 20, 1)});
    const Appender appender = x.appender();
    sigset_t terminate;
    sigemptyset(&terminate);
    sigaddset(&terminate, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &terminate, nullptr);
    kill(getpid(), SIGTERM);
    int taken = 0;
    expect(sigwait(&terminate, &taken) == 0 && taken == SIGTERM, "the signal did not arrive");
  }));
}

TEST_CASE("processes that write different elements of one chunk lose nothing") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.shape = {8}, .dtype = DType::int32});
  const auto started = shared_counter();
  const auto written = shared_counter();
  CHECK(run_children(9, [&](int process) {
    for (int round = 1; round <= 100; ++round) {
      if (process < 8) {
        wait_for(*started, round);
        x.write({process}, process + 1);
        ++*written;
      } else {
        x.write({}, 0);
        ++*started;
        wait_for(*written, 8 * round);
        if (values(x) != Ints{1, 2, 3, 4, 5, 6, 7, 8}) *started = 100;
        expect(*started == round && values(x) == Ints{1, 2, 3, 4, 5, 6, 7, 8}, "a write was lost");
      }
    }
  }));
}

TEST_CASE("parallel appends keep every row exactly once") {
  const NewStore s;
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    const Tensor x =
        s.store.create("x", {.shape = {0, 2}, .dtype = DType::int32, .storage = storage, .overwrite = true});
    CHECK(run_children(4, [&](int worker) {
      for (int counter = 0; counter < 25; ++counter) x.append(View(Ints{worker, counter}).reshape({1, 2}));
    }));
    REQUIRE(x.shape() == Shape{100, 2});
    const Ints rows = values(x);
    Ints pairs;
    for (std::size_t i = 0; i < rows.size(); i += 2) pairs.push_back(rows[i] * 25 + rows[i + 1]);
    std::ranges::sort(pairs);
    CHECK(pairs == arange(100));
  }
}

TEST_CASE("transfers in parallel transactions keep their sum in every snapshot") {
  const NewStore s({.sync = true});
  s.store.create("a", {.data = 100});
  s.store.create("b", {.data = 0});
  const auto get = [](const Catalog& catalog, const char* name) { return catalog[name].read().item<int>(); };
  CHECK(run_children(5, [&](int process) {
    for (int round = 0; process < 4 && round < 25; ++round) {
      s.store.retry([&](const Transaction& transaction) {
        transaction["a"].write({}, get(transaction, "a") - 1);
        transaction["b"].write({}, get(transaction, "b") + 1);
      });
    }
    while (process == 4 && get(s.store, "a") > 0) {
      const Snapshot snapshot = s.store.snapshot();
      expect(get(snapshot, "a") + get(snapshot, "b") == 100, "a snapshot is mixed");
    }
  }));
  CHECK(get(s.store, "a") == 0);
  CHECK(get(s.store, "b") == 100);
}

TEST_CASE("of processes that create one store, one wins and none destroys it") {
  const ScratchFolder folder;
  const auto winners = shared_counter();
  CHECK(run_children(6, [&](int process) {
    const std::string refusal = error_of([&] {
      Store::open(folder / "s", {.mode = Mode::create_new}).create("x", {.data = Ints{1, 2, 3}});
    });
    if (refusal.empty()) ++*winners;
    expect(refusal.empty() || refusal.ends_with("there already"), refusal.c_str());
    Store::open(folder / "s", {.mode = Mode::create_if_missing}).create(std::to_string(process), {.data = 1});
  }));
  CHECK(*winners == 1);
  const Store store = Store::open(folder / "s");
  CHECK(run_children(1, [&](int) {
    expect(!error_of([&] { static_cast<void>(Store::open(folder / "s", {.mode = Mode::create_new})); }).empty(),
           "not refused");
  }));
  CHECK(store.keys().size() == 7);
  CHECK(values(store["x"]) == Ints{1, 2, 3});
}

TEST_CASE("the index grows under a process that keeps listing") {
  const NewStore s;
  CHECK(run_children(3, [&](int process) {
    for (int i = 0; process < 2 && i < 5000; ++i)
      s.store.create(std::to_string(2 * i + process), {.shape = {1}, .dtype = DType::int8});
    while (s.store.keys().size() < 10'000) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }));
  CHECK(s.store.keys().size() == 10'000);
}

TEST_CASE("a store through a view is seen by another process at once") {
  const NewStore s;
  const View view = s.store.create("m", {.data = Ints{0, 0}, .storage = Storage::mapped}).view(Access::write);
  CHECK(run_children(1, [&](int) {
    s.reopen()["m"].view(Access::write).take(0, 0).assign(1);
    view.take(0, 1).assign(2);
  }));
  CHECK(view.to_vector<std::int32_t>() == Ints{1, 2});
}

TEST_CASE("handles survive a fork while other threads are busy") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = arange(1000), .chunks = {10}});
  const Tensor busy = s.store.create("busy", {.data = random_ints(200'000, 1)});
  const Snapshot snapshot = s.store.snapshot();
#ifdef __SANITIZE_ADDRESS__
  const int busy_threads = 0;  // The sanitizer's own allocator is not safe to fork while it is in use.
#else
  const int busy_threads = 2;
#endif
  std::vector<std::jthread> threads(busy_threads);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&](const std::stop_token& stop) {
      while (!stop.stop_requested()) busy.write({}, s.reopen()["busy"].read());
    });
  }
  for (int round = 0; round < rounds(10, 200); ++round) {
    REQUIRE(run_children(4, [&](int process) {
      for (const Ints& ints : {values(x), values(snapshot["x"]), values(s.reopen()["x"])}) {
        expect(std::accumulate(ints.begin(), ints.end(), 0) == 499'500, "the sum is wrong");
      }
      expect(busy.read().size() == 200'000, "the size is wrong");
      x.write({process}, process);
    }));
  }
}

TEST_CASE("a child can neither use nor disturb its parent's transaction and snapshot") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1, 1}, .chunks = {1}});
  std::optional snapshot = s.store.snapshot();
  std::optional transaction = s.store.transaction();
  (*transaction)["x"].write({0}, 2);
  CHECK(run_children(1, [&](int) {
    expect(error_of([&] { transaction->commit(); }).ends_with("the process that began it"), "the child could commit");
    transaction.reset();
    snapshot.reset();
    for (int value = 3; value <= 5; ++value) x.write({1}, value);
    s.store.compact();
  }));
  transaction->commit();
  CHECK(values(x) == Ints{2, 5});
  CHECK(values((*snapshot)["x"]) == Ints{1, 1});
}

TEST_CASE("a snapshot that is overtaken between its look and its lock takes a later generation") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  bool overtaken = false;
  const ScopedFileHook hook([&](const FileEvent& event) {
    if (event.call == FileCall::lock && event.offset == lock_byte::pin(1) && !std::exchange(overtaken, true)) {
      CHECK(run_children(1, [&](int) { x.write({}, 2), x.write({}, 3); }));
    }
    return 0;
  });
  CHECK(values(s.store.snapshot()["x"]) == Ints{3});
}

TEST_CASE("readers do not wait for a writer that is stuck in its commit") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  const auto stuck = shared_counter();
  Child writer([&] {
    set_file_hook([&](const FileEvent& event) {
      if (event.call == FileCall::commit) wait_for(*stuck, ++*stuck + 1);
      return 0;
    });
    x.write({}, 2);
  });
  wait_for(*stuck, 1);
  CHECK(run_children(
      1, [&](int) { expect(values(s.reopen().snapshot()["x"]) == Ints{1} && values(x) == Ints{1}, "wrong values"); }));
  CHECK(writer.kill() == End::killed);
}

TEST_CASE("a killed process holds nothing: no snapshot, writable view or temporary tensor") {
  const NewStore s;
  const Tensor m = s.store.create("m", {.data = 1, .storage = Storage::mapped});
  const auto ready = shared_counter();
  Child holder([&] {
    const Tensor temporary = s.store.create("tmp", {.data = random_ints(100'000, 1), .persistent = false});
    const Snapshot snapshot = s.store.snapshot();
    const View view = m.view(Access::write);
    wait_for(*ready, ++*ready + 1);
  });
  wait_for(*ready, 1);
  CHECK(values(s.store["tmp"]) == random_ints(100'000, 1));
  CHECK_THROWS_AS(m.freeze(), Busy);
  CHECK(holder.kill() == End::killed);
  CHECK_FALSE(s.store.contains("tmp"));
  m.freeze();
  CHECK(s.files_in("data").empty());
}

TEST_CASE("copying the folder from a process that has the store open does not break its locks") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1}});
  fs::copy(s.path, s.folder / "copy", fs::copy_options::recursive);
  CHECK(run_children(1, [&](int) {
    const File lock_file(s.path / "index.mdb-lock", File::Access::write);
    expect(!lock_file.try_lock(0, LockKind::exclusive), "LMDB would take the store for unused, and reset its locks");
  }));
  CHECK(values(Store::open(s.folder / "copy")["x"]) == Ints{1});
}

TEST_CASE("a user with no write permission reads consistently beside a writer") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.shape = {40'000}, .dtype = DType::int32, .data = 1, .codec = "noop"});
  s.store.create("m", {.data = 7, .storage = Storage::mapped});
  for (const char* name : {"FORMAT", "locks", "index.mdb", "index.mdb-lock"}) mark_read_only(s.path / name, true);
  const auto stage = shared_counter();
  Child reader([&] {
    drop_privileges();
    const std::string refusal = error_of([&] { static_cast<void>(s.reopen()); });
    expect(refusal.ends_with("no permission to write to the store"), refusal.c_str());
    const Store store = s.reopen(Mode::read);
    const Snapshot snapshot = store.snapshot();
    for (++*stage; *stage < 2;) {
      const Ints ints = values(store["x"]);
      expect(ints.front() == ints.back(), "the read is mixed");
    }
    expect(values(snapshot["x"]) == Ints(40'000, 1) && store["m"].view().item<int>() == 7 && store.verify().empty(),
           "wrong values");
  });
  wait_for(*stage, 1);
  for (int value = 2; value < 200; ++value) x.write({}, value);
  s.store.compact();
  ++*stage;
  CHECK(reader.wait() == End::succeeded);
}

TEST_CASE("a forked child does not keep its parent's segments mapped") {
  const NewStore s;
  values(s.store.create("x", {.data = Ints{1}}));
  const auto has_segment_mapped = [] {
    std::ifstream maps("/proc/self/maps");
    std::string line;
    while (std::getline(maps, line) && !line.ends_with(".seg")) {
    }
    return maps.good();
  };
  CHECK(has_segment_mapped());
  CHECK(run_children(1, [&](int) { expect(!has_segment_mapped(), "the child has it mapped"); }));
}

TEST_CASE("the rows of a killed append to a mapped tensor are given back") {
  const NewStore s;
  s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  CHECK(run_children(1, [&](int) {
    const Transaction transaction = s.store.transaction();
    transaction["m"].append(arange(1 << 20));
    _exit(0);
  }));
  s.store.compact();
  CHECK(s.data_bytes() <= 8192);
  CHECK(values(s.store["m"]) == Ints{1});
}

TEST_CASE("a process that is killed while it opens the index does not make another see an older commit") {
  const NewStore s;
  s.store.close();
  for (int commits = 0; commits < rounds(150, 3000); ++commits) {
    const auto started = shared_counter();
    const Child opener([&] {
      for (++*started;;) s.reopen().compact();
    });
    wait_for(*started, 1);
    const Store store = s.reopen();
    REQUIRE(store.generation() == commits);
    store.update_attrs({{"commits", std::to_string(commits)}});
  }
}

}  // namespace
}  // namespace tstore::testing
