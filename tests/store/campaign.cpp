// Seeded damage of every kind to the index. The long tests make it 1,000 cases.
#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"
#include "tests/store/model.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t page = 4096;
constexpr std::array kinds{"bytes", "header bits", "meta pages", "zeroed pages", "cuts", "older copies"};

/// Its index has trees of several levels, values of several pages, and many free pages with old entries.
struct Victim : NewStore {
  explicit Victim(std::int64_t chunks) {
    const Tensor wide = store.create("wide", {.data = random_ints(chunks, 1), .chunks = {1}, .codec = "noop"});
    store.update_attrs({{"long", '"' + std::string(9000, 'x') + '"'}});
    Dice dice(2);
    for (const Step& step : std::span(every_kind_of_step()).first(20)) {
      older.push_back(read_file(path / "index.mdb"));
      perform(store, step);
      wide.write({Indices{dice.between(0, chunks - 1), dice.between(0, chunks - 1)}}, dice.between(1, 1000));
    }
    older.push_back(read_file(path / "index.mdb"));
    wide.write({0}, 5);
    expected = observe(store);
    attrs = store.attrs();
    store.close();
  }

  std::vector<std::string> older;
  Model expected;
  Attributes attrs;
};

std::string damaged(std::string index, std::size_t kind, const Victim& victim, Dice& dice) {
  const std::int64_t start = page * dice.between(2, std::ssize(index) / page - 1);
  const auto flip = [&](std::int64_t at) { index.at(at) = static_cast<char>(index.at(at) ^ 1 << dice.between(0, 7)); };
  if (kind == 0) {
    for (auto count = dice.between(1, 8); count > 0; --count)
      index.at(dice.between(0, std::ssize(index) - 1)) = static_cast<char>(dice.between(0, 255));
  } else if (kind == 1) {
    // A page's header, its first offsets, or the header of its first or second node.
    const std::int64_t node = load<std::uint16_t>(&bytes_of(index)[start + 16 + 2 * dice.between(0, 1)]) % (page - 8);
    flip(start + (dice.one_in(3) ? node + dice.between(0, 7) : dice.between(0, 19)));
  } else if (kind == 2) {
    const std::int64_t meta = page * dice.between(0, 1);
    dice.one_in(6) ? static_cast<void>(index.replace(meta, page, page, '\0')) : flip(meta + dice.between(0, 151));
  } else if (kind == 3) {
    index.replace(start, page, page, '\0');
  } else if (kind == 4) {
    index.resize(dice.between(0, std::ssize(index) - 1));
  } else {
    index = victim.older.at(dice.between(0, std::ssize(victim.older) - 1));
  }
  return index;
}

/// Whether `work` got through. Any other failure than Corrupt ends the child.
bool unless_corrupt(const std::function<void()>& work) try {
  work();
  return true;
} catch (const Corrupt&) {
  return false;
}

/// Returns whether the damage mattered.
bool try_everything(const Path& path, const Victim& victim) {
  const auto open = [&] { return Store::open(path, {.mode = Mode::read_write}); };
  const auto check_contents = [&](const Store& store) {
    expect(observe(store) == victim.expected && store.attr("long") == victim.attrs.at("long") &&
               store.size() == victim.expected.contents.size(),
           "a value is wrong");
  };
  std::vector<Path> files;
  for (const char* folder : {"data", "mapped"})
    std::ranges::copy(fs::directory_iterator(path / folder), std::back_inserter(files));

  const bool reads = unless_corrupt([&] { check_contents(open()); });
  bool passes = false;
  unless_corrupt([&] { passes = open().verify().empty(); });
  const bool writes = unless_corrupt([&] {
    const Store store = open();
    store.create("probe", {.data = arange(300), .chunks = {1}});
    store["wide"].write({Slice{.step = 61}}, store["wide"].read({Slice{.step = 61}}));
  });
  expect(!passes || (reads && writes), "verify passed an index that is not sound");
  expect(std::ranges::all_of(files, [](const Path& file) { return fs::exists(file); }), "a data file was deleted");

  expect(repair(path).losses.empty(), "repair lost something");
  const Store store = open();
  if (store.contains("probe")) store.remove("probe");
  check_contents(store);
  expect(store.verify().empty(), "the repaired store is not sound");
  return !passes;
}

void run_campaign(const Victim& victim, int cases) {
  const std::string index = read_file(victim.path / "index.mdb");
  std::array<std::shared_ptr<std::atomic<std::int64_t>>, kinds.size()> mattered;
  std::ranges::generate(mattered, shared_counter);
  for (int seed = 0; seed < cases; ++seed) {
    const std::size_t kind = seed % kinds.size();
    CAPTURE(seed);
    Dice dice(seed);
    const ScratchFolder copy;
    fs::copy(victim.path, copy.path(), fs::copy_options::recursive);
    write_file(copy / "index.mdb", damaged(index, kind, victim, dice));
    CHECK(run_children(1, [&](int) { *mattered[kind] += try_everything(copy.path(), victim) ? 1 : 0; }));
  }
  for (std::size_t kind = 0; kind < kinds.size(); ++kind)
    MESSAGE(std::string(kinds[kind]), ": ", mattered[kind]->load(), " mattered");
  CHECK(*mattered[5] == cases / 6);
}

TEST_CASE("damage to the index gives no wrong value, signal or deleted file, and repair brings everything back") {
  run_campaign(Victim(1500), rounds(150, 1000));
}

TEST_CASE("so it is in an index too large for a writer to check all at once") {
  run_campaign(Victim(80'000), rounds(6, 120));
}

}  // namespace
}  // namespace tstore::testing
