// The limits, users and containers that stores meet. Tests that act as another user need root.
#include <grp.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "store/generations/index_write.hpp"
#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;

constexpr gid_t shared_group = 61000;
constexpr uid_t first_user = 61001;
constexpr uid_t second_user = 61002;

bool is_root() {
  if (geteuid() != 0) MESSAGE("skipped: this needs root");
  return geteuid() == 0;
}

bool run_as(uid_t user, const std::function<void()>& work) {
  return run_children(1, [&](int) {
    expect(setgroups(1, &shared_group) == 0 && setgid(user) == 0 && setuid(user) == 0, "cannot become that user");
    work();
  });
}

void limit(int resource, rlim_t value) {
  const rlimit both{value, value};
  expect(setrlimit(resource, &both) == 0, "the limit was refused");
}

void do_every_kind_of_step(const Path& path) {
  const Store store = Store::open(path, {.mode = Mode::create_new, .sync = false});
  for (const Step& step : every_kind_of_step()) perform(store, step);
  expect(observe(store) == models_after(every_kind_of_step()).back(), "the contents are wrong");
  const Ints large = random_ints(1 << 20, 1);
  expect(values(store.create("large", {.data = large})) == large && store.verify().empty(), "the values are wrong");
}

#ifndef __SANITIZE_ADDRESS__  // It cannot run with little address space.
TEST_CASE("stores work in 1 GiB of address space") {
  const ScratchFolder folder;
  CHECK(run_children(1, [&](int) {
    limit(RLIMIT_AS, 1 << 30);
    do_every_kind_of_step(folder / "store");
  }));
}
#endif

TEST_CASE("a store of many files works with 32 descriptors") {
  const ScratchFolder folder;
  CHECK(run_children(1, [&](int) {
    limit(RLIMIT_NOFILE, 32);
    do_every_kind_of_step(folder / "store");
    const Store store = Store::open(folder / "store", {.mode = Mode::read_write});
    store.retry([](const Transaction& transaction) {
      for (int i = 0; i < 100; ++i) transaction.create(std::to_string(i), {.data = i, .storage = Storage::mapped});
    });
    for (int i = 0; i < 100; ++i) store[std::to_string(i)].write({}, i + 1);
    store.backup(folder / "backup");
    expect(values(Store::open(folder / "backup")["99"]) == Ints{100}, "the value is wrong");
  }));
}

TEST_CASE("a process that may start no thread does all the work itself") {
  if (!is_root()) return;
  const ScratchFolder folder;
  fs::permissions(folder.path(), fs::perms::all);
  CHECK(run_as(first_user, [&] {
    limit(RLIMIT_NPROC, 1);
    do_every_kind_of_step(folder / "store");
  }));
}

TEST_CASE("two processes with one ID, as in two containers, read and write together") {
  if (!is_root()) return;
  const NewStore s;
  s.store.create("x", {.shape = {0}, .dtype = DType::int32});
  s.store.close();
  const auto opened = shared_counter();
  const auto isolated = shared_counter();
  CHECK(run_children(2, [&](int process) {
    if (unshare(CLONE_NEWPID) == 0) ++*isolated;
    const auto append_rows = [&](int) {
      const Tensor x = s.reopen()["x"];
      x.append(Ints{process});
      ++*opened;
      wait_for(*opened, 2);
      for (int i = 1; i < 200; ++i) x.append(Ints{process});
    };
    expect(run_children(1, append_rows), "a container failed");
  }));
  if (*isolated < 2) MESSAGE("the processes had different IDs, since namespaces are not allowed here");
  const Ints rows = values(s.reopen()["x"]);
  CHECK(std::ranges::count(rows, 0) == 200);
  CHECK(std::ranges::count(rows, 1) == 200);
}

TEST_CASE("a reader that is stopped at any moment holds up nobody, and does not make the index grow") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints(1000, 0), .chunks = {10}});
  for (int i = 0; i < 1100; ++i) x.write({}, 1);
  const std::uint64_t settled = s.store.usage().index_bytes;
  const auto reader_id = shared_counter();
  Child reader([&] {
    for (*reader_id = getpid(); s.store.keys() == Names{"x"};) std::ignore = s.store.log();
  });
  wait_for(*reader_id, 1);
  for (int round = 0; round < 20; ++round) {
    REQUIRE(kill(static_cast<pid_t>(*reader_id), SIGSTOP) == 0);
    for (int i = 0; i < 20; ++i) x.write({}, i);
    CHECK(run_children(1, [&](int) { expect(values(s.reopen()["x"]) == Ints(1000, 19), "the values are wrong"); }));
    REQUIRE(kill(static_cast<pid_t>(*reader_id), SIGCONT) == 0);
  }
  CHECK(s.store.usage().index_bytes < 2 * settled);
  s.store.remove("x");
  CHECK(reader.wait() == Child::End::succeeded);
}

TEST_CASE("members of a group share a store, whatever their umask") {
  if (!is_root()) return;
  const ScratchFolder folder;
  REQUIRE(chown(folder.path().c_str(), 0, shared_group) == 0);
  REQUIRE(chmod(folder.path().c_str(), 02775) == 0);
  const auto open = [&] { return Store::open(folder / "store", {.mode = Mode::create_if_missing}); };
  REQUIRE(run_as(first_user, [&] {
    umask(002);
    open().create("m", {.data = Ints{1}, .storage = Storage::mapped});
  }));
  remove_file(folder / "store" / "index.mdb-lock");
  CHECK(run_as(second_user, [&] {
    umask(077);
    open()["m"].freeze();
    open().create("x", {.data = Ints{2}});
  }));
  CHECK(run_as(first_user, [&] {
    const Store store = open();
    expect(!error_of([&] { store["m"].write({}, 5); }).empty(), "a constant tensor was written");
    store["x"].append(Ints{3});
    expect(values(store["x"]) == Ints{2, 3} && store.verify().empty(), "the store is not sound");
  }));
}

TEST_CASE("a store can be made in a folder whose parent cannot be listed") {
  if (!is_root()) return;
  const ScratchFolder folder;
  REQUIRE(chmod(folder.path().c_str(), 0711) == 0);
  make_folder(folder / "store");
  REQUIRE(chown((folder / "store").c_str(), first_user, first_user) == 0);
  CHECK(run_as(first_user,
               [&] { Store::open(folder / "store", {.mode = Mode::create_if_missing}).create("x", {.data = 1}); }));
}

TEST_CASE("after a reboot, a user who cannot write verifies a store that does not sync only once") {
  if (!is_root()) return;
  const NewStore s;
  s.store.create("x", {.data = arange(100)});
  s.store.close();
  {
    const Folder folder(s.path);
    const auto shared = SharedStore::open(folder, folder.open({}));
    const Patience patience;
    IndexWrite write(*shared, patience);
    write.header.unsynced_boot ^= 2;
    write.commit();
  }
  fs::permissions(s.folder.path(), fs::perms::all);
  const auto opens_for = [&](uid_t user) {
    return run_as(user, [&] {
      setenv("TMPDIR", s.folder.path().c_str(), 1);
      if (!error_of([&] { std::ignore = s.reopen(Mode::read); }).empty()) _exit(1);
    });
  };
  CHECK(opens_for(first_user));
  flip_byte(s.files_in("data").at(0), 20);
  CHECK(opens_for(first_user));
  CHECK_FALSE(opens_for(second_user));
}

}  // namespace
}  // namespace tstore::testing
