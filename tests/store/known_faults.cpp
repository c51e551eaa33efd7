// Faults that users report in other array stores. Those that need processes or files are tested with them.
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

TEST_CASE("deleting and recreating does not grow the store") {
  const NewStore s;
  s.store.close();
  std::uint64_t settled_index_bytes = 0;
  for (int cycle = 0; cycle < 700; ++cycle) {
    s.reopen().create("x", {.data = random_ints(1 << 12, cycle), .chunks = {256}});
    s.reopen().remove("x");
    CHECK(s.data_bytes() == 0);
    if (cycle == 250) settled_index_bytes = s.reopen().usage().index_bytes;
  }
  // The journal's logs come and go, so it is larger at some moments than at others.
  CHECK(s.reopen().usage().index_bytes <= settled_index_bytes + (384 << 10));
}

TEST_CASE("shrinking and then growing shows the fill value") {
  const NewStore s;
  for (const char* codec : {"zstd", "noop"}) {
    const Tensor x =
        s.store.create(codec, {.data = Ints{1, 2, 3, 4, 5, 6}, .chunks = {4}, .codec = codec, .fill_value = -1});
    x.resize({2});
    x.resize({6});
    CHECK(values(x) == Ints{1, 2, -1, -1, -1, -1});
  }
  s.store.close();
  for (const char* codec : {"zstd", "noop"}) CHECK(values(s.reopen()[codec]) == Ints{1, 2, -1, -1, -1, -1});
}

TEST_CASE("a tensor can be replaced by, or assigned from, itself") {
  const NewStore s;
  s.store.create("c", {.data = Ints{1, 2, 3, 4, 5}, .chunks = {2}});
  const Tensor chunked = s.store.copy(s.store["c"], "c", {.overwrite = true});
  const View old = s.store.create("m", {.data = Ints{1, 2, 3, 4, 5}, .storage = Storage::mapped}).view();
  const Tensor mapped = s.store.create("m", {.data = old, .storage = Storage::mapped, .overwrite = true});
  CHECK(values(chunked) == Ints{1, 2, 3, 4, 5});
  CHECK(values(mapped) == Ints{1, 2, 3, 4, 5});
  chunked.write({Slice{1}}, chunked.read({Slice{0, -1}}));
  mapped.write({Slice{1}}, mapped.view().slice(0, {0, -1}));
  CHECK(values(chunked) == Ints{1, 1, 2, 3, 4});
  CHECK(values(mapped) == Ints{1, 1, 2, 3, 4});
}

TEST_CASE("positions past 32 bits work, and sizes past 64 are refused") {
  const NewStore s;
  constexpr std::int64_t one = 1;
  const Tensor x = s.store.create("x", {.shape = {(one << 32) + 8}, .dtype = DType::uint8});
  x.write({one << 31}, 7);
  x.write({(one << 32) + 1}, 9);
  CHECK_THROWS_AS(s.store.create("y", {.shape = {one << 40, one << 40}, .dtype = DType::uint8}), InvalidArgument);
  s.store.close();
  CHECK(values(s.reopen()["x"], {Indices{one << 31, (one << 32) + 1, 1}}) == Ints{7, 9, 0});
}

TEST_CASE("empty tensors and tensors of rank 0 work") {
  const NewStore s;
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    const Tensor rows =
        s.store.create("x", {.shape = {0, 3}, .dtype = DType::int32, .storage = storage, .overwrite = true});
    CHECK(rows.append(View(Ints{1, 2, 3}).reshape({1, 3})) == 0);
    CHECK(rows.shape() == Shape{1, 3});
    const Tensor empty =
        s.store.create("x", {.shape = {2, 0}, .dtype = DType::int32, .storage = storage, .overwrite = true});
    empty.write({}, 5);
    CHECK(empty.read().shape() == Shape{2, 0});
    const Tensor scalar = s.store.copy(s.store.create("x", {.data = 2.5, .storage = storage, .overwrite = true}), "y",
                                       {.overwrite = true});
    CHECK(scalar.shape().empty());
    CHECK(scalar.read().item<double>() == 2.5);
  }
  CHECK_THROWS_AS(s.store.create("z", {.shape = {4}, .dtype = DType::int32, .chunks = {0}}), InvalidArgument);
}

TEST_CASE("a source's strides and byte order are honoured") {
  const NewStore s;
  const Ints swapped{0x01000000, 0x00010000};
  CHECK(values(s.store.create("f", {.data = View(Ints{1, 4, 2, 5, 3, 6}).reshape({3, 2}).transpose()}), {0}) ==
        Ints{1, 2, 3});
  CHECK(values(s.store.create("r", {.data = View(Ints{3, 2, 1, 6, 5, 4}).reshape({2, 3}).reverse(1)}), {0}) ==
        Ints{1, 2, 3});
  const View big(
      View::Memory{.data = swapped.data(), .dtype = DType::int32, .shape = {2}, .byte_order = std::endian::big});
  CHECK(values(s.store.create("b", {.data = big, .chunks = {2}})) == Ints{1, 256});
}

TEST_CASE("names are kept exactly, and never become paths") {
  const NewStore s;
  Names names{"/a", "a", "A", "a/b", "a.npy", "../a", "file", "é", "e\xcc\x81", std::string(400, 'n')};
  for (int i = 0; i < std::ssize(names); ++i)
    s.store.create(names[i], {.data = i, .storage = i % 2 == 0 ? Storage::chunked : Storage::mapped});
  s.store.tag(names.back());
  for (int i = 0; i < std::ssize(names); ++i) CHECK(values(s.store[names[i]]) == Ints{i});
  CHECK_THROWS_WITH_AS(s.store.create(std::string(600, 'n'), {.data = 1}), doctest::Contains("400 bytes"),
                       InvalidArgument);
  std::ranges::sort(names);
  CHECK(s.store.keys() == names);
  s.store.remove(std::string(400, 'n'));
  CHECK(list_folder(s.folder.path()) == Names{"store"});
}

TEST_CASE("a slice's step counts") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = arange(10), .chunks = {4}});
  CHECK(values(x, {Slice{.step = 3}}) == Ints{0, 3, 6, 9});
  CHECK(values(x, {Slice{8, 1, -3}}) == Ints{8, 5, 2});
  x.write({Slice{.step = -4}}, Ints{70, 80, 90});
  CHECK(values(x) == Ints{0, 90, 2, 3, 4, 80, 6, 7, 8, 70});
}

}  // namespace
}  // namespace tstore::testing
