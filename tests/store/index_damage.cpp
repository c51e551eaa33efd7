// No file is removed on the word of an index that does not add up.
#include "store/generations/index_write.hpp"
#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

namespace fs = std::filesystem;

/// An LMDB file whose tables each fit in one page.
class IndexImage {
 public:
  explicit IndexImage(const Path& store) : path_(store / "index.mdb"), bytes_(read_file(path_)) {}

  void hide_last_entry(std::string_view table) {
    const std::size_t offsets_end = root_of(table) + 12;
    store_at(at(offsets_end), static_cast<std::uint16_t>(number<std::uint16_t>(offsets_end) - 2));
  }
  void flip_bit_in_size_of_first_entry(std::string_view table, int bit) {
    const std::size_t node = root_of(table) + number<std::uint16_t>(root_of(table) + 16);
    store_at(at(node), number<std::uint32_t>(node) ^ (1U << bit));
  }
  void save() const { write_file(path_, bytes_); }

 private:
  static constexpr std::size_t page = 4096;

  std::byte* at(std::size_t offset) { return reinterpret_cast<std::byte*>(&bytes_.at(offset)); }
  template <class Number>
  Number number(std::size_t offset) {
    return load<Number>(at(offset));
  }
  std::size_t root_of(std::string_view table) {
    const std::size_t meta = number<std::uint64_t>(144) > number<std::uint64_t>(page + 144) ? 0 : page;
    const std::size_t tables = number<std::uint64_t>(meta + 128) * page;
    for (std::size_t slot = 16;; slot += 2) {
      const std::size_t node = tables + number<std::uint16_t>(tables + slot);
      if (bytes_.compare(node + 8, number<std::uint16_t>(node + 6), table) == 0)
        return number<std::uint64_t>(node + 8 + table.size() + 40) * page;
    }
  }

  Path path_;
  std::string bytes_;
};

// Compaction merges only the segments that are smaller.
constexpr std::size_t unmerged_ints = 270'000;

/// Two segments, two mapped files, and two tags, of which the later alone keeps a constant tensor.
struct FullStore : NewStore {
  FullStore() {
    store.create("a", {.data = random_ints(unmerged_ints, 1), .chunks = {unmerged_ints}});
    store.tag("first");
    store.close();
    store = reopen();
    Transaction one = store.transaction();
    Transaction other = store.transaction();
    one.create("b", {.data = random_ints(unmerged_ints, 2), .chunks = {unmerged_ints}});
    other.create("c", {.data = random_ints(unmerged_ints, 3), .chunks = {unmerged_ints}});
    one.commit();
    other.commit();
    store.create("tagged", {.data = arange(10), .storage = Storage::mapped, .constant = true});
    store.tag("second");
    store.remove("tagged");
    store.create("m", {.data = arange(10), .storage = Storage::mapped});
    store.close();
  }

  [[nodiscard]] std::vector<Path> files() const {
    std::vector<Path> all = files_in("data");
    std::ranges::copy(files_in("mapped"), std::back_inserter(all));
    return all;
  }
  [[nodiscard]] bool verify_fails() const {
    bool listed = false;
    return !error_of([&] { listed = !reopen().verify().empty(); }).empty() || listed;
  }
  /// Each may be refused.
  void write_and_compact() const {
    std::ignore = error_of([&] { reopen().create("new", {.shape = {3}, .dtype = DType::int8}); });
    std::ignore = error_of([&] { reopen().compact(); });
  }
};

TEST_CASE("an entry that a page header hides costs no file, and verify reports it") {
  for (const std::string_view table : {"segments", "tensors", "tagged", "tags", "names", "chunks"}) {
    CAPTURE(table);
    const FullStore s;
    const std::vector<Path> before = s.files();
    REQUIRE(before.size() >= 4);
    IndexImage image(s.path);
    image.hide_last_entry(table);
    image.save();
    CHECK(s.verify_fails());
    s.write_and_compact();
    for (const Path& file : before) CHECK(fs::exists(file));
  }
}

TEST_CASE("an older index that is put back costs no newer file") {
  const FullStore s;
  const std::string older = read_file(s.path / "index.mdb");
  s.reopen().create("newer", {.data = arange(10), .storage = Storage::mapped});
  write_file(s.path / "index.mdb", older);
  remove_file(s.path / "index.mdb-length");
  fs::remove_all(s.path / "journal");  // As in format 1, only the files can tell.
  const std::vector<Path> before = s.files();
  CHECK(s.verify_fails());
  CHECK_THROWS_WITH_AS(s.reopen().create("x", {.data = 1}), doctest::Contains("the index is older than"), Corrupt);
  s.write_and_compact();
  CHECK(s.files() == before);
}

TEST_CASE("any flipped bit in the size of an entry is Corrupt, and no signal") {
  for (int bit = 0; bit < 32; ++bit) {
    CAPTURE(bit);
    const FullStore s;
    IndexImage image(s.path);
    image.flip_bit_in_size_of_first_entry("chunks", bit);
    image.save();
    CHECK_THROWS_AS(values(s.reopen()["a"]), Corrupt);
    CHECK_THROWS_AS(s.reopen()["a"].write({}, 1), Corrupt);
    CHECK(s.verify_fails());
  }
}

TEST_CASE("an abandoned tensor that cannot be decoded fails alone") {
  const NewStore s;
  REQUIRE(run_children(1, [&](int) {
    const Tensor held = s.store.create("temporary", {.data = arange(10), .persistent = false});
    _exit(0);
  }));
  {
    const Folder folder(s.path);
    const auto shared = SharedStore::open(folder, folder.open({}));
    const Patience patience;
    IndexWrite write(*shared, patience);
    const std::string key = *write.transaction.first_key(index::Table::tensors);
    std::string value(*write.transaction.get(index::Table::tensors, key));
    value.at(12) = 99;  // The type's number.
    write.transaction.put(index::Table::tensors, key, value);
    write.commit();
  }
  s.store.create("x", {.data = Ints{1}}).write({}, 2);
  s.store.compact();
  CHECK(values(s.store["x"]) == Ints{2});
}

}  // namespace
}  // namespace tstore::testing
