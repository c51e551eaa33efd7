// A backup holds what was checked, only that, and for no more eyes than its source.
#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;

bool holds_bytes(const Path& folder, std::string_view bytes) {
  return std::ranges::any_of(fs::recursive_directory_iterator(folder), [&](const fs::directory_entry& entry) {
    return entry.is_regular_file() && read_file(entry.path()).find(bytes) != std::string::npos;
  });
}

TEST_CASE("a backup after any step equals its source, and can go on from there") {
  const std::vector<Step>& steps = every_kind_of_step();
  const std::vector<Model> models = models_after(steps);
  const NewStore s;
  for (std::size_t done = 1; done <= steps.size(); ++done) {
    CAPTURE(done);
    perform(s.store, steps[done - 1]);
    const ScratchFolder folder;
    s.store.backup(folder / "backup");
    const Store copy = Store::open(folder / "backup", {.mode = Mode::read_write});
    REQUIRE(observe(copy) == models[done]);
    for (const Step& step : std::span(steps).subspan(done)) perform(copy, step);
    REQUIRE(observe(copy) == models.back());
    CHECK(copy.verify().empty());
  }
}

TEST_CASE("a backup of a damaged store saves what is healthy, and the rest stays damaged") {
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    for (const bool is_missing : {false, true}) {
      const NewStore s;
      s.store.create("weights", {.data = random_ints(2000, 1), .storage = storage, .constant = true});
      const Path file = s.files_in(storage == Storage::mapped ? "mapped" : "data").at(0);
      s.store.close();
      s.reopen().create("healthy", {.data = Ints{1, 2}, .storage = Storage::mapped});
      is_missing ? remove_file(file) : flip_byte(file, 5000);
      CHECK_THROWS_WITH_AS(s.reopen().backup(s.folder / "backup"), doctest::Contains("'weights' is damaged"), Corrupt);
      const Store copy = Store::open(s.folder / "backup");
      CHECK(values(copy["healthy"]) == Ints{1, 2});
      CHECK_THROWS_AS(values(copy["weights"]), Corrupt);
      CHECK(copy.verify().size() == 1);
    }
  }
}

TEST_CASE("a store that has lost its index is backed up whole, and left as it is") {
  const NewStore s;
  const std::vector steps(every_kind_of_step().begin(), every_kind_of_step().begin() + 11);
  for (const Step& step : steps) perform(s.store, step);
  s.store.close();
  remove_file(s.path / "index.mdb");
  CHECK_THROWS_WITH_AS(backup(s.path, s.folder / "backup"), doctest::Contains("nothing is lost"), Corrupt);
  CHECK(observe(Store::open(s.folder / "backup")) == models_after(steps).back());
  CHECK_FALSE(fs::exists(s.path / "index.mdb"));
  CHECK(list_folder(s.folder.path()).size() == 2);
}

TEST_CASE("verify, compact and backup tell how far they are") {
  const NewStore s;
  s.store.create("x", {.data = random_ints(100'000, 1)}).write({Slice{0, 50'000}}, 1);
  std::vector<std::pair<std::uint64_t, std::uint64_t>> told;
  const auto note = [&](std::uint64_t done, std::uint64_t total) { told.emplace_back(done, total); };
  const auto check_told = [&] {
    REQUIRE(told.size() > 2);
    CHECK(std::ranges::is_sorted(told));
    CHECK(told.front().first == 0);
    CHECK(told.back().first == told.back().second);
    CHECK(std::exchange(told, {}).back().second > 150'000);
  };
  CHECK(s.store.verify(note).empty());
  check_told();
  s.store.backup(s.folder / "backup", note);
  check_told();
  s.store.compact(note);
  check_told();
}

TEST_CASE("a backup holds nothing that was deleted or overwritten, unless a tag has it") {
  const NewStore s;
  const auto data = [](std::uint32_t seed) { return random_ints(16, seed); };
  const auto is_in_backup = [&](std::uint32_t seed) {
    return holds_bytes(s.folder / "backup", text_of(std::as_bytes(std::span<const std::int32_t>(data(seed)))));
  };
  const Tensor x = s.store.create("x", {.data = data(1), .chunks = {16}, .codec = "noop"});
  s.store.tag("kept");
  x.write({}, data(2));
  x.update_attrs({{"note", R"("an old secret")"}});
  s.store.create("deleted", {.data = data(3), .chunks = {16}, .codec = "noop"});
  const Snapshot still_open = s.store.snapshot();
  const Tensor temporary =
      s.store.create("temporary", {.data = data(4), .storage = Storage::mapped, .persistent = false});
  x.write({}, data(5));
  x.update_attrs({{"note", std::nullopt}});
  s.store.remove("deleted");
  s.store.backup(s.folder / "backup");

  REQUIRE(holds_bytes(s.path, "an old secret"));
  CHECK_FALSE(holds_bytes(s.folder / "backup", "an old secret"));
  for (const std::uint32_t seed : {1, 5}) CHECK(is_in_backup(seed));
  for (const std::uint32_t seed : {2, 3, 4}) CHECK_FALSE(is_in_backup(seed));
}

TEST_CASE("a backup has no wider permissions than its source") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1}});
  s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped});
  const auto others = fs::perms::group_all | fs::perms::others_all;
  fs::permissions(s.path, others, fs::perm_options::remove);
  s.store.backup(s.folder / "first");
  CHECK(fs::status(s.folder / "first").permissions() == fs::perms::owner_all);

  for (const auto& entry : fs::recursive_directory_iterator(s.path))
    fs::permissions(entry.path(), others, fs::perm_options::remove);
  s.store.backup(s.folder / "second");
  for (const auto& entry : fs::recursive_directory_iterator(s.folder / "second")) {
    CAPTURE(entry.path());
    CHECK((entry.status().permissions() & others) == fs::perms::none);
  }
}

}  // namespace
}  // namespace tstore::testing
