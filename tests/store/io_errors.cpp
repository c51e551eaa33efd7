// Writes, syncs and allocations that fail.
#include <sched.h>
#include <sys/mount.h>

#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

/// Returns false once there are too few calls for the failure to happen.
bool survives_failure_of_call(int calls_before, int error) {
  const std::vector<Step>& steps = every_kind_of_step();
  static const std::vector<Model> models = models_after(steps);
  const NewStore s({.sync = true, .threads = 1});
  const ScopedFileHook hook([&](const FileEvent& event) {
    return event.call != FileCall::lock && event.call != FileCall::committed && calls_before-- == 0 ? error : 0;
  });
  for (std::size_t number = 0; number < steps.size(); ++number) {
    CAPTURE(number);
    try {
      perform(s.store, steps[number]);
    } catch (const Error& failure) {
      CAPTURE(std::string(failure.what()));
      REQUIRE((error == ENOSPC ? typeid(NoSpace) : typeid(IoError)) == typeid(failure));
      REQUIRE(observe(s.store) == models[number]);
      REQUIRE(s.store.verify().empty());
      perform(s.store, steps[number]);
    }
  }
  REQUIRE(observe(s.store) == models.back());
  REQUIRE(s.store.verify().empty());
  return calls_before < 0;
}

TEST_CASE("any one failed file call is an error or harmless, loses nothing, and the next write works") {
  for (const int error : {ENOSPC, EIO}) {
    for (int call = 0;; ++call) {
      CAPTURE(call);
      if (survives_failure_of_call(call, error)) continue;
      CHECK(call > 60);
      break;
    }
  }
}

TEST_CASE("a segment whose sync failed is never written again") {
  const NewStore s({.sync = true});
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  const Path first = s.files_in("data").at(0);
  {
    const ScopedFileHook hook([](const FileEvent& event) { return event.call == FileCall::sync ? EIO : 0; });
    CHECK_THROWS_AS(x.write({}, 2), IoError);
  }
  const std::string sealed = read_file(first);
  x.append(Ints{3});
  CHECK(read_file(first) == sealed);
  CHECK(values(x) == Ints{1, 3});
}

void fill_the_disk(const Path& path) {
  const Store store = Store::open(path, {.mode = Mode::create_new});
  const Tensor x = store.create("x", {.data = Ints{1, 2, 3}});
  const Tensor m = store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  const Ints large = random_ints(8 << 20, 1);
  const auto expect_no_space = [&](const std::function<void()>& write) {
    try {
      write();
      expect(false, "it should not have fitted");
    } catch (const NoSpace&) {
      expect(values(x) == Ints{1, 2, 3} && values(m) == Ints{1}, "data was lost");
    }
  };
  expect_no_space([&] { x.append(large); });
  expect_no_space([&] { m.append(large); });
  expect_no_space([&] { store.create("y", {.data = large, .storage = Storage::mapped}); });
  expect_no_space([&] { store.update_attrs({{"big", '"' + std::string(12 << 20, 'x') + '"'}}); });
  store.create("y", {.data = std::span(large).first(1 << 20)});
  expect_no_space([&] {
    for (int i = 0;; ++i) store.create(std::to_string(i), {.data = std::span(large).first(5000)});
  });
  store.remove("y");
  x.write({0}, 4);
  expect(values(x) == Ints{4, 2, 3} && store.verify().empty(), "the store is not sound");
}

TEST_CASE("a disk that really is full gives NoSpace, and recovers") {
  const ScratchFolder folder;
  const auto mounted = shared_counter();
  CHECK(run_children(1, [&](int) {
    // A filesystem that only this process sees, and that ends with it.
    const bool own_namespace =
        unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
    if (!own_namespace || mount("tmpfs", folder.path().c_str(), "tmpfs", 0, "size=8m") != 0) return;
    ++*mounted;
    fill_the_disk(folder.path());
  }));
  if (*mounted == 0) MESSAGE("skipped: mounting a small filesystem needs root");
}

}  // namespace
}  // namespace tstore::testing
