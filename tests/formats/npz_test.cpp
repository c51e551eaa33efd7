#include "tests/formats/java_files.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::testing {
namespace {

std::string pair_of(std::int32_t first) { return npy("<i4", "(2,)", raw<std::int32_t>({first, first + 1})); }

/// Overwrites bytes of the directory's first entry.
std::string with_directory_field(std::string archive, std::size_t offset, std::string_view bytes) {
  return archive.replace(archive.find("PK\1\2") + offset, bytes.size(), bytes);
}

}  // namespace

TEST_CASE_FIXTURE(FilesFixture, "a .npz gives its arrays, stored or deflated, and names the rest in warnings") {
  for (const bool deflate : {false, true}) {
    const std::string archive = zipped({{"a.npy", pair_of(1)},
                                        {"in/", ""},
                                        {"in/f.npy", npy(">i4", "(2, 3)", swapped(counting(6), 4), true)},
                                        {"bare", pair_of(3)},
                                        {"none.npy", npy("<f8", "(0, 3)", "")},
                                        {"words.npy", npy("|O", "(1,)", "abcd")},
                                        {"notes.txt", "hello"},
                                        {"__MACOSX/._a.npy", "resource fork"}},
                                       deflate);
    Names warnings;
    import_file(
        store, file("data.zip", archive),
        {.overwrite = true, .warn = [&](const std::string& warning) { warnings.push_back(warning); }, .partial = true});
    CHECK(store.keys() == Names{"a", "bare", "in/f", "none"});
    CHECK(values_of(store["a"]) == Integers{1, 2});
    CHECK(values_of(store["bare"]) == Integers{3, 4});
    CHECK(values_of(store["in/f"]) == Integers{0, 2, 4, 1, 3, 5});
    CHECK(store["none"].shape() == Shape{0, 3});
    REQUIRE(warnings.size() == 3);
    check_mentions(warnings[2], "'words'");
    check_mentions(warnings[0], "'notes.txt'");
  }
}

TEST_CASE_FIXTURE(FilesFixture, "a deflated entry is read in order, again from its start, and in any order") {
  const Path path = file("a.npz", zipped({{"f.npy", npy("<i4", "(2, 3)", counting(6), true)}}));
  const auto reader = formats::npz_format().open(path, {});
  const auto read = [&](const Box& box) { return reader->read(0, box).to_vector<std::int64_t>(); };
  CHECK(read({{0, 0}, {2, 1}}) == Integers{0, 1});
  CHECK(read({{0, 1}, {2, 2}}) == Integers{2, 4, 3, 5});
  CHECK(read({{0, 0}, {1, 1}}) == Integers{0});
  CHECK(read({{1, 0}, {1, 3}}) == Integers{1, 3, 5});
  CHECK(read({{0, 2}, {2, 1}}) == Integers{4, 5});
}

TEST_CASE_FIXTURE(FilesFixture, "a damaged .npz is refused, with the entry's name") {
  const std::string good = zipped({{"a.npy", pair_of(0x61616161)}}, false);
  std::string flipped = good;
  flipped[flipped.find("aaaa")] = 'c';
  check_refused<Corrupt>("a.npz", flipped, "in 'a.npy': the zip archive is damaged: CRC");
  const auto out_of_order = formats::npz_format().open(file("b.npz", flipped), {});
  check_fails<Corrupt>("CRC", [&] { std::ignore = out_of_order->read(0, {{1}, {1}}); });

  check_refused<Corrupt>("a.npz", zipped({{"a.npy", "no array at all"}}), "in 'a.npy': it does not start as");
  check_refused<Corrupt>("a.npz", zipped({{"a.npy", pair_of(1) + "x"}}), "longer than its header says");
  check_refused<Corrupt>("a.npz", zipped({{"a.npy", npy("<i4", "(1000000000000,)", "")}}), "cut short");
  check_refused<Corrupt>("a.npz", zipped({{"a.npy", pair_of(1)}, {"a.npy", pair_of(2)}}), "two entries called 'a.npy'");
  check_refused<Corrupt>("a.npz", with_directory_field(good, 24, raw<std::uint32_t>({1U << 30})), "claims");
  check_refused<Unsupported>("a.npz", with_directory_field(good, 8, "\1"), "encrypted");
  check_refused<Unsupported>("a.npz", with_directory_field(good, 10, "\14"), "zip method 12");
  check_refused<Unsupported>("a.npz", zipped({}), "holds no array");

  const std::string two = zipped({{"a.npy", pair_of(1)}, {"b.npy", pair_of(2)}}, false);
  const auto whole_file = static_cast<std::uint32_t>(two.size());
  check_refused<Corrupt>("a.npz", with_directory_field(two, 20, raw<std::uint32_t>({whole_file})), "overlap");
}

TEST_CASE_FIXTURE(FilesFixture, "names that unzip or NumPy would misread are not exported to .npz") {
  for (const std::string& name : Names{"../a", "/a", "b/../../a", "..\\a"}) {
    store.create(name, {.data = View(1)});
    check_fails<Unsupported>("outside the folder", [&] { export_file(store, folder / "a.npz", {.names = {name}}); });
  }
  store.create("a", {.data = View(1)});
  store.create("a.npy", {.data = View(2)});
  check_fails<Unsupported>("NumPy would load 'a' when asked for 'a.npy'", [&] {
    export_file(store, folder / "a.npz", {.names = {"a", "a.npy"}});
  });
  CHECK(entries_of(folder.path()) == Names{"store"});
}

}  // namespace tstore::testing
