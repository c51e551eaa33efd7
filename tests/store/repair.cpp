// A store comes back after the loss of its index.
#include <thread>

#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;

void check_repaired(const Path& path, const Model& expected) {
  const Repair done = repair(path);
  CHECK(done.was_damaged);
  CHECK(done.losses.empty());
  const Store store = Store::open(path, {.mode = Mode::read_write});
  REQUIRE(observe(store) == expected);
  store.compact();
  CHECK(store.verify().empty());
}

std::vector<Path> journal_files(const NewStore& s, const char* extension) {
  std::vector<Path> files = s.files_in("journal");
  std::erase_if(files, [&](const Path& file) { return file.extension() != extension; });
  return files;
}

void fill_logs(const Store& store, int count) {
  for (int i = 0; i < count; ++i)
    store.update_attrs({{"large", '"' + std::string(300'000, static_cast<char>('a' + i)) + '"'}});
}

TEST_CASE("after any step, an index that is deleted, cut, zeroed, older or another's is Corrupt, and repair mends it") {
  const std::vector<Step>& steps = every_kind_of_step();
  const std::vector<Model> models = models_after(steps);
  const NewStore other;
  const NewStore s;
  s.store.close();
  const Path index = s.path / "index.mdb";
  for (std::size_t done = 1; done <= steps.size(); ++done) {
    CAPTURE(done);
    const std::string older = read_file(index);
    perform(s.reopen(), steps[done - 1]);
    s.reopen().update_attrs({{"step", std::to_string(done)}});
    const std::string bytes = read_file(index);
    const std::array damaged{bytes.substr(0, bytes.size() / 2), std::string(bytes.size(), '\0'), older,
                             read_file(other.path / "index.mdb")};
    done % 5 == 4 ? remove_file(index) : write_file(index, damaged.at(done % 5));
    CHECK_THROWS_WITH_AS(std::ignore = s.reopen(Mode::read), doctest::Contains("tstore repair"), Corrupt);
    check_repaired(s.path, models[done]);
    CHECK(s.reopen().attr("step") == std::to_string(done));
  }
}

TEST_CASE("an index that is older by a single commit is noticed") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  const std::string older = read_file(s.path / "index.mdb");
  x.write({}, 2);
  s.store.close();
  write_file(s.path / "index.mdb", older);
  CHECK_THROWS_AS(std::ignore = s.reopen(), Corrupt);
  check_repaired(s.path, {{{"x", {{2}}}}});
}

TEST_CASE("repair leaves a sound store alone, and a dry run any store") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1}});
  const std::string index = read_file(s.path / "index.mdb");
  CHECK_FALSE(repair(s.path).was_damaged);
  CHECK(read_file(s.path / "index.mdb") == index);
  remove_file(s.path / "index.mdb");
  const std::size_t files = list_folder(s.path).size();
  CHECK(repair(s.path, {.dry_run = true}).was_damaged);
  CHECK(list_folder(s.path).size() == files);
  CHECK_THROWS_AS(std::ignore = repair(s.path), Busy);
  CHECK_THROWS_AS(std::ignore = repair(s.folder / "absent"), NotFound);
}

TEST_CASE("repair makes FORMAT and the lock file again") {
  for (const char* name : {"FORMAT", "locks"}) {
    const NewStore s;
    s.store.create("x", {.data = Ints{1}});
    s.store.close();
    remove_file(s.path / name);
    check_repaired(s.path, {{{"x", {{1}}}}});
  }
}

TEST_CASE("a repair that is killed at any file call can be run again, and still names what is lost") {
  bool lacks_format = false;
  SUBCASE("with FORMAT") {}
  SUBCASE("without") { lacks_format = true; }
  for (int call = 0;; ++call) {
    CAPTURE(call);
    const NewStore s;
    s.store.create("kept", {.data = Ints{1}});
    const Path log = journal_files(s, ".log").at(0);
    const std::uint64_t size = fs::file_size(log);
    s.store.create("lost", {.data = Ints{2}, .storage = Storage::mapped});
    const Generation last = s.store.generation();
    s.store.close();
    fs::resize_file(log, size + 30);
    remove_file(s.path / "index.mdb");
    if (lacks_format) remove_file(s.path / "FORMAT");
    const std::string lost_file = read_file(s.files_in("mapped").at(0));

    const auto end = Child([&] {
                       die_at_call(call);
                       expect(repair(s.path).losses.size() == 1, "the loss was not named");
                     }).wait();
    if (end == Child::End::killed) CHECK(mentions(repair(s.path).losses.at(0).cause, "after generation 1 are lost"));
    const Store store = s.reopen();
    store.compact();
    CHECK(observe(store) == Model{{{"kept", {{1}}}}});
    CHECK(store.generation() > last);
    CHECK(std::ranges::any_of(fs::recursive_directory_iterator(s.path / "lost"), [&](const auto& entry) {
      return entry.is_regular_file() && read_file(entry.path()) == lost_file;
    }));
    if (end == Child::End::killed) continue;
    CHECK(end == Child::End::succeeded);
    CHECK(call > 10);
    break;
  }
}

TEST_CASE("the journal stays bounded, and the checkpoint before stands in for a damaged one") {
  const NewStore s;
  s.store.create("x", {.data = arange(100), .chunks = {1}});
  fill_logs(s.store, 20);
  const Model expected = observe(s.store);
  s.store.close();
  const std::vector<Path> checkpoints = journal_files(s, ".checkpoint");
  REQUIRE(checkpoints.size() == 2);
  CHECK(journal_files(s, ".log").size() == 2);
  flip_byte(checkpoints[1], 100);
  remove_file(s.path / "index.mdb");
  check_repaired(s.path, expected);
  CHECK(s.reopen().attr("large")->at(1) == 'a' + 19);
}

TEST_CASE("a journal that is deleted, cut or damaged costs nothing, and is started again") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1}});
  const Path log = journal_files(s, ".log").at(0);
  SUBCASE("deleted") { fs::remove_all(s.path / "journal"); }
  SUBCASE("without its checkpoint") { remove_file(journal_files(s, ".checkpoint").at(0)); }
  SUBCASE("cut") { fs::resize_file(log, fs::file_size(log) - 20); }
  SUBCASE("damaged") {
    flip_byte(log, 150);
    s.store.compact();
  }
  CHECK(s.store.verify().empty());
  s.store["x"].write({}, 2);
  s.store.close();
  remove_file(s.path / "index.mdb");
  check_repaired(s.path, {{{"x", {{2}}}}});
}

TEST_CASE("a commit that the journal had no room for is named if the index is then lost") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1}});
  {
    const ScopedFileHook hook([](const FileEvent& event) {
      return event.call == FileCall::write && event.path.extension() == ".log" ? ENOSPC : 0;
    });
    s.store.update_attrs({{"k", "1"}});
  }
  s.store.close();
  remove_file(s.path / "index.mdb");
  CHECK(mentions(repair(s.path).losses.at(0).cause, "after generation 1 are lost"));
}

TEST_CASE("with any one page zeroed and no use in the journal, the last commit is back or a loss is named") {
  bool has_journal = false;
  SUBCASE("deleted") {}
  SUBCASE("damaged early") { has_journal = true; }
  int whole = 0;
  int pages = 1;
  for (int page = 0; page < pages; ++page) {
    CAPTURE(page);
    const NewStore s;
    s.store.create("x", {.data = Ints{1}});
    const Path log = journal_files(s, ".log").at(0);
    const std::uint64_t size = fs::file_size(log);
    for (int step = 1; step <= 3; ++step) s.store.update_attrs({{"step", std::to_string(step)}});
    s.store.close();
    has_journal ? flip_byte(log, size + 100) : static_cast<void>(fs::remove_all(s.path / "journal"));
    std::string index = read_file(s.path / "index.mdb");
    pages = static_cast<int>(index.find_last_not_of('\0') / 4096 + 1);
    const bool holds_header = index.substr(std::size_t{4096} * page, 4096).find("journal") != std::string::npos;
    write_file(s.path / "index.mdb", index.replace(std::size_t{4096} * page, 4096, 4096, '\0'));
    const bool names_loss = !repair(s.path).losses.empty();
    const bool is_back = s.reopen().attr("step") == "3";
    CHECK((is_back || (names_loss && !holds_header)));
    whole += is_back ? 1 : 0;
  }
  CHECK(whole >= pages - 3);
}

TEST_CASE("checkpoints that are taken beside other writers lose none of their commits") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = arange(3000), .chunks = {1}});
  CHECK(run_children(3, [&](int process) {
    for (int i = process; i < 3000; i += 3) x.write({i}, -i - 1);
  }));
  CHECK(journal_files(s, ".checkpoint").front().stem() != "1");
  const Model expected = observe(s.store);
  s.store.close();
  remove_file(s.path / "index.mdb");
  check_repaired(s.path, expected);
}

TEST_CASE("the journal adds no flush to a commit that removes no file") {
  const NewStore s({.sync = true});
  const Tensor x = s.store.create("x", {.data = arange(100), .chunks = {10}});
  int flushes = 0;
  const ScopedFileHook hook([&](const FileEvent& event) {
    flushes += event.call == FileCall::sync || event.call == FileCall::sync_folder ? 1 : 0;
    return 0;
  });
  for (int i = 0; i < 50; ++i) x.write({0}, i + 1);
  CHECK(flushes == 50);  // Those of the segment.
}

}  // namespace
}  // namespace tstore::testing
