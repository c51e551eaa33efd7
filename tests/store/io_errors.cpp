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

TEST_CASE("a large write fails if the sync of any of its segments does, on whatever thread") {
  const Ints large = random_ints((40 << 20) / sizeof(Ints::value_type), 1);
  for (const int syncs_before : {0, 2, 7}) {
    const NewStore s({.sync = true, .threads = 2});
    const Tensor x = s.store.create("x", {.data = Ints{1}, .chunks = Shape{1 << 14}});
    std::atomic<int> left = syncs_before;
    {
      const ScopedFileHook hook([&](const FileEvent& event) {
        return event.call == FileCall::sync && event.path.extension() == ".seg" && left-- == 0 ? EIO : 0;
      });
      CHECK_THROWS_AS(x.append(large), IoError);
    }
    CHECK(values(x) == Ints{1});
    x.append(large);
    CHECK(s.store.verify().empty());
  }
}

/// Runs `work` in a child, with a filesystem that only the child sees and that ends with it.
void with_mount(const char* type, const Path& folder, const std::string& options, const std::function<void()>& work) {
  const auto mounted = shared_counter();
  CHECK(run_children(1, [&](int) {
    const bool own_namespace =
        unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0;
    if (!own_namespace || mount(type, folder.c_str(), type, 0, options.c_str()) != 0) return;
    ++*mounted;
    work();
  }));
  if (*mounted == 0) MESSAGE("skipped: mounting a filesystem needs root");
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
  with_mount("tmpfs", folder.path(), "size=8m", [&] { fill_the_disk(folder.path()); });
}

TEST_CASE("a backup on a full disk can be read, and writing to it is NoSpace") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1, 2}});
  const ScratchFolder folder;
  with_mount("tmpfs", folder.path(), "size=1m", [&] {
    s.store.backup(folder / "backup");
    const File filler(folder / "filler", File::Access::create_new);
    filler.allocate({0, std::filesystem::space(folder.path()).available});
    const Store store = Store::open(folder / "backup", {.mode = Mode::read_write});
    expect(values(store["x"]) == Ints{1, 2}, "the values are wrong");
    const std::string refusal = error_of([&] { store["x"].append(random_ints(100'000, 1)); });
    expect(refusal.find("free some space") != std::string::npos, refusal.c_str());
  });
}

TEST_CASE("a failed flush says that flushing again is not enough") {
  const NewStore s({.sync = true});
  const Tensor m = s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  const ScopedFileHook hook([](const FileEvent& event) { return event.call == FileCall::sync ? EIO : 0; });
  CHECK_THROWS_WITH_AS(m.flush(), doctest::Contains("must be stored again"), IoError);
}

TEST_CASE("a backup works on a filesystem whose rename takes no flags") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1}});
  int renames = 0;
  const ScopedFileHook hook([&](const FileEvent& event) {
    return event.call == FileCall::rename && event.path.parent_path().filename() != "journal" && renames++ % 2 == 0
               ? EINVAL
               : 0;
  });
  s.store.backup(s.folder / "backup");
  CHECK(values(Store::open(s.folder / "backup")["x"]) == Ints{1});
  CHECK_THROWS_AS(rename_path(s.path / "FORMAT", s.path / "locks", Replace::no), Exists);
}

TEST_CASE("a store in the lower layer of an overlay, as in a container's image, can be read and then changed") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1, 2}});
  s.store.create("m", {.data = Ints{1, 2}, .storage = Storage::mapped});
  s.store.close();
  for (const char* name : {"upper", "work", "merged"}) make_folder(s.folder / name);
  const std::string layers = fmt::format("lowerdir={},upperdir={},workdir={}", s.path.native(),
                                         (s.folder / "upper").native(), (s.folder / "work").native());
  with_mount("overlay", s.folder / "merged", layers, [&] {
    const Store store = Store::open(s.folder / "merged", {.mode = Mode::read_write});
    const View early = store["m"].view();
    for (const char* name : {"x", "m"}) {
      expect(values(store[name]) == Ints{1, 2}, "the old values are wrong");
      store[name].write({0}, 3);
      expect(values(store[name]) == Ints{3, 2}, "the write is not seen");
    }
    expect(early.to_vector<std::int32_t>() == Ints{3, 2}, "an earlier view is stale");
    const View writable = store["m"].view(Access::write);
    expect(mentions(error_of([&] { store["m"].freeze(); }), "writable view"), "it froze under a writable view");
  });
}

}  // namespace
}  // namespace tstore::testing
