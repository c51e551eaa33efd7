// What is particular to mapped storage, and to constant and temporary tensors.
#include <fcntl.h>

#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

Tensor new_mapped(const Editor& editor, const char* name, const View& data) {
  return editor.create(name, {.data = data, .storage = Storage::mapped});
}

TEST_CASE("views share the tensor's memory, however they are sliced") {
  const NewStore s;
  const Tensor m = new_mapped(s.store, "m", View(arange(6)).reshape({2, 3}));
  const View reader = m.view();
  m.view(Access::write).transpose().reverse(0).slice(0, {0, 3, 2}).typed<std::int32_t>()(0, 1) = 50;
  m.write({0, 0}, 9);
  CHECK(reader.reshape({-1}).to_vector<std::int32_t>() == Ints{9, 1, 2, 3, 4, 50});
  CHECK_THROWS_AS(reader.assign(1), ReadOnly);
  CHECK(m.generation() == 1);
  m.flush();
  CHECK(m.generation() == 2);
  CHECK_THROWS_AS(static_cast<void>(s.store.create("c", {.data = 1}).view()), Unsupported);
}

TEST_CASE("the file is a .npy whose header follows the committed shape") {
  const NewStore s;
  const Tensor m =
      s.store.create("m", {.shape = {1, 2}, .dtype = DType::bfloat16, .data = 1, .storage = Storage::mapped});
  m.append(View(Ints{-2, 0}).reshape({1, 2}));
  const std::string file = read_file(s.files_in("mapped").at(0));
  CHECK(file.starts_with(std::string("\x93NUMPY\1\0\xf6\x0f", 10) +
                         "{'descr': '<u2', 'fortran_order': False, 'shape': (2, 2), }  "));
  CHECK(file.substr(4095) == std::string("\n\x80\x3f\x80\x3f\0\xc0\0\0", 9));
}

TEST_CASE("a view stays valid when its tensor grows or is deleted") {
  const NewStore s;
  const Tensor m = new_mapped(s.store, "m", Ints{1, 2});
  const View view = m.view(Access::write);
  m.resize({8 << 20});
  m.write({1}, 7);
  CHECK_THROWS_AS(m.resize({1}), Unsupported);
  s.store.remove("m");
  CHECK(s.files_in("mapped").empty());
  CHECK(view.to_vector<std::int32_t>() == Ints{1, 7});
}

TEST_CASE("rows of an append that was rolled back never show") {
  const NewStore s;
  const Tensor m = new_mapped(s.store, "m", Ints{1});
  {
    const Transaction transaction = s.store.transaction();
    transaction["m"].append(Ints(5000, 9));
    transaction["m"].write({Slice{1, 3}}, 8);
    CHECK(values(transaction["m"], {Slice{3, 0, -1}}) == Ints{9, 8, 8});
    CHECK(m.shape() == Shape{1});
    CHECK_THROWS_AS(values(transaction["m"]), Unsupported);
    CHECK_THROWS_AS(transaction["m"].write({0}, 5), Unsupported);
  }
  m.resize({3});
  CHECK(values(m) == Ints{1, 0, 0});
}

TEST_CASE("sources, destinations and indices that are views of the tensor act as if copied first") {
  const NewStore s;
  const Tensor m = new_mapped(s.store, "m", Ints{3, 0, 1, 2});
  m.write({Indices(m.view())}, Ints{30, 0, 10, 20});
  CHECK(values(m) == Ints{0, 10, 20, 30});
  m.read_into({Slice{.step = -1}}, m.view(Access::write));
  CHECK(values(m) == Ints{30, 20, 10, 0});

  constexpr int length = 17 << 20;  // Too large to copy on the heap.
  const Tensor large = s.store.create("large", {.shape = {length}, .dtype = DType::int32, .storage = Storage::mapped});
  large.write({Indices{0, 1 << 20, length - 2}}, Ints{1, 2, 3});
  large.write({Slice{1}}, large.view().slice(0, {0, -1}));
  CHECK(values(large, {Indices{0, 1, 2, 1 << 20, (1 << 20) + 1, -2, -1}}) == Ints{1, 1, 0, 0, 2, 0, 3});
}

TEST_CASE("data that is not in memory reads the same") {
  const NewStore s({.sync = true});
  const Ints data = random_ints(256 * 8192, 1);
  for (const Storage storage : {Storage::mapped, Storage::chunked}) {
    s.store.create(storage == Storage::mapped ? "m" : "c",
                   {.data = View(data).reshape({256, 8192}), .storage = storage});
  }
  s.store.close();
  const auto cold = [&](const char* name, const Selection& selection) {
    for (const char* subfolder : {"data", "mapped"}) {
      for (const Path& path : s.files_in(subfolder))
        posix_fadvise(File(path, File::Access::read).descriptor(), 0, 0, POSIX_FADV_DONTNEED);
    }
    return values(s.reopen()[name], selection);
  };
  for (const char* name : {"m", "c"}) {
    CHECK(cold(name, {}) == data);
    CHECK(cold(name, {Indices{200, 3, 255}, -1}) == Ints{data[201 * 8192 - 1], data[4 * 8192 - 1], data.back()});
    CHECK(cold(name, {Slice{}, Slice{5, 9}}) ==
          View(data).reshape({256, 8192}).slice(1, {5, 9}).to_vector<std::int32_t>());
  }
}

TEST_CASE("freezing waits for the last writable view, and is for good") {
  const NewStore s;
  const Tensor m = new_mapped(s.store, "m", Ints{1});
  const Snapshot before = s.store.snapshot();
  m.write({}, 2);
  std::optional view = m.view(Access::write);
  const View reader = m.view();
  CHECK_THROWS_AS(m.freeze(), Busy);
  view.reset();
  m.freeze();
  CHECK(m.constant());
  CHECK_THROWS_AS(m.write({}, 3), ReadOnly);
  CHECK_THROWS_AS(m.append(Ints{3}), ReadOnly);
  CHECK_THROWS_AS(static_cast<void>(m.view(Access::write)), ReadOnly);
  CHECK_THROWS_AS(static_cast<void>(before["m"]), Unsupported);
  CHECK(s.store.snapshot()["m"].view().item<int>() == 2);
  CHECK(values(s.store.transaction()["m"]) == Ints{2});
}

TEST_CASE("a transaction can fill a constant tensor, and a tag keeps its file") {
  const NewStore s;
  s.store.retry(
      [](const Transaction& transaction) {
        const Tensor weights = transaction.create(
            "w", {.shape = {2}, .dtype = DType::int32, .storage = Storage::mapped, .constant = true});
        weights.write({0}, 4);
        weights.view(Access::write).take(0, 1).assign(5);
      },
      {.tag = "checkpoint"});
  s.store.remove("w");
  s.store.compact();
  CHECK(values(s.store.snapshot("checkpoint")["w"]) == Ints{4, 5});
  CHECK(s.store.usage().held_bytes > 0);
  s.store.untag("checkpoint");
  CHECK(s.files_in("mapped").empty());
}

TEST_CASE("a tensor that is not persistent goes with its last holder") {
  const NewStore s;
  for (const Storage storage : {Storage::chunked, Storage::mapped}) {
    std::optional first =
        s.store.create("tmp", {.data = random_ints(100'000, 1), .storage = storage, .persistent = false});
    const Store other = s.reopen();
    const Tensor second = other["tmp"];
    first.reset();
    s.store.tag(storage == Storage::mapped ? "m" : "c");
    CHECK(s.store.keys() == Names{"tmp"});
    CHECK(s.store.snapshot(storage == Storage::mapped ? "m" : "c").keys().empty());
    other.close();
    CHECK(s.store.keys().empty());
    CHECK_THROWS_AS(static_cast<void>(s.store["tmp"]), NotFound);
    s.store.update_attrs({{"any", storage == Storage::mapped ? "1" : "2"}});
    CHECK(s.data_bytes() == 0);
  }
}

TEST_CASE("persistence can be switched both ways, and an abandoned name is free") {
  const NewStore s;
  s.store.create("kept", {.data = 1, .persistent = false}).set_persistent(true);
  s.store.create("dropped", {.data = 2}).set_persistent(false);
  CHECK(s.store.keys() == Names{"kept"});
  CHECK(values(s.store.create("dropped", {.data = 3})) == Ints{3});
  CHECK(s.store.keys() == Names{"dropped", "kept"});
}

TEST_CASE("taking an abandoned name never deletes a tensor that was made persistent meanwhile") {
  const NewStore s;
  std::optional held = s.store.create("x", {.data = 1, .persistent = false});
  Transaction transaction = foreign_transaction(s.store);
  held->set_persistent(true);
  held.reset();
  transaction.create("x", {.data = 2});
  CHECK_THROWS_AS(transaction.commit(), Conflict);
  CHECK(values(s.store["x"]) == Ints{1});
}

TEST_CASE("any handle of the store keeps a tensor that another made temporary") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = 1});
  s.store.retry([](const Transaction& transaction) { transaction["x"].set_persistent(false); });
  CHECK(values(x) == Ints{1});
}

TEST_CASE("a transaction holds the temporary tensors that it changes") {
  const NewStore s;
  const Store other = s.reopen();
  const Tensor held = other.create("tmp", {.data = 1, .persistent = false});
  Transaction transaction = s.store.transaction();
  transaction["tmp"].write({}, 2);
  other.close();
  CHECK_THROWS_AS(transaction.create("tmp", {.data = 3}), Exists);
  transaction.commit();
  CHECK(s.store.keys().empty());
}

TEST_CASE("a tag keeps nothing of a temporary tensor, even after a snapshot did") {
  const NewStore s;
  for (const bool pinned_at_the_tag : {false, true}) {
    std::optional temporary = s.store.create("tmp", {.data = random_ints(100'000, 1), .persistent = false});
    std::optional snapshot = s.store.snapshot();
    s.store.tag(pinned_at_the_tag ? "a" : "b");
    if (pinned_at_the_tag) snapshot = s.store.snapshot();
    temporary.reset();
    s.store.compact();
    CHECK(s.data_bytes() > 0);
    snapshot.reset();
    s.store.compact();
    CHECK(s.data_bytes() == 0);
  }
}

TEST_CASE("restore leaves alone a tensor that was temporary at the tag") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = 1, .persistent = false});
  s.store.tag("v1");
  x.set_persistent(true);
  s.store.compact();
  s.store.restore("v1");
  CHECK(values(x) == Ints{1});
}

TEST_CASE("stores through a private view reach nothing else") {
  const NewStore s;
  const Tensor m = s.store.create("m", {.data = Ints{1, 2}, .storage = Storage::mapped, .constant = true});
  const View view = m.private_view();
  view.take(0, 0).assign(9);
  CHECK(view.to_vector<std::int32_t>() == Ints{9, 2});
  CHECK(values(m) == Ints{1, 2});
}

TEST_CASE("closing a store syncs the mapped tensors that were written through it") {
  const NewStore s({.sync = true});
  s.store.create("untouched", {.data = Ints{1}, .storage = Storage::mapped});
  s.store.create("m", {.data = Ints{1}, .storage = Storage::mapped}).write({}, 2);
  std::vector<Path> synced;
  const ScopedFileHook hook([&](const FileEvent& event) {
    if (event.call == FileCall::sync) synced.push_back(event.path);
    return 0;
  });
  s.store.close();
  CHECK(synced == std::vector{s.files_in("mapped").at(1)});
}

TEST_CASE("reading or copying all of a damaged constant tensor is Corrupt") {
  const NewStore s;
  const Tensor m = s.store.create("m", {.data = arange(100), .storage = Storage::mapped, .constant = true});
  flip_byte(s.files_in("mapped").at(0), 4096 + 77);
  CHECK_THROWS_AS(values(m), Corrupt);
  CHECK_THROWS_AS(m.verify_checksum(), Corrupt);
  CHECK_THROWS_AS(s.store.copy(m, "copy"), Corrupt);
}

TEST_CASE("a read that writers overtake still finds a temporary tensor, though a tag keeps its generation") {
  const NewStore s;
  const Tensor temporary = s.store.create("temporary", {.data = Ints{1}, .persistent = false});
  s.store.tag("v1");
  bool overtaken = false;
  const auto overtake = [&] {
    if (std::exchange(overtaken, true)) return;
    for (int value = 2; value <= 4; ++value) temporary.write({}, value);
  };
  const Store reader = Store::open(s.path, {.check_interrupt = overtake});
  CHECK(values(reader["temporary"]) == Ints{4});
}

}  // namespace
}  // namespace tstore::testing
