// Work and space in proportion to the job, counted in bytes and calls.
#include "tests/store/child.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

std::uint64_t segment_bytes_written_by(const std::function<void()>& work) {
  std::atomic<std::uint64_t> bytes = 0;
  const ScopedFileHook hook([&](const FileEvent& event) {
    if (event.call == FileCall::write && event.path.extension() == ".seg") bytes += event.size;
    return 0;
  });
  work();
  return bytes;
}

std::vector<Shape> written_origins(const Tensor& tensor) {
  std::vector<Shape> origins;
  tensor.for_each_written([&](const Box& box) { origins.push_back(box.origin); });
  return origins;
}

TEST_CASE("small writes in a transaction store each chunk about once") {
  const NewStore s;
  Ints data = random_ints(5000, 1);
  const auto write_one_by_one = [&] {
    Transaction transaction = s.store.transaction();
    const Tensor x = transaction.create("x", {.shape = {0}, .dtype = DType::int32, .chunks = {2048}});
    for (const std::int32_t& value : data) x.append(std::span(&value, 1));
    for (int i = 0; i < 5000; i += 3) x.write({i}, data[i] = i);
    CHECK(values(x) == data);
    transaction.commit();
  };
  CHECK(segment_bytes_written_by(write_one_by_one) < 3 * data.size() * sizeof(std::int32_t));
  CHECK(values(s.store["x"]) == data);
}

TEST_CASE("many small writes to one chunk in a transaction merge with another writer's") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.shape = {6}, .dtype = DType::int32});
  Transaction transaction = s.store.transaction();
  for (int i = 0; i < 4; ++i) transaction["x"].write({i}, i + 1);
  REQUIRE(run_children(1, [&](int) { x.write({Slice{3}}, 9); }));
  transaction.commit();
  CHECK(values(x) == Ints{1, 2, 3, 4, 9, 9});
}

TEST_CASE("a transaction reads from a lossy tensor what it will commit") {
  const NewStore s;
  Transaction transaction = s.store.transaction();
  const Tensor x = transaction.create("x", {.shape = {4}, .dtype = DType::float32, .codec = "float16"});
  for (int i = 0; i < 4; ++i) x.write({i}, 2049.0F);
  CHECK(x.read().to_vector<float>() == std::vector(4, 2048.0F));
  transaction.commit();
  CHECK(s.store["x"].read().to_vector<float>() == std::vector(4, 2048.0F));
}

TEST_CASE("a sparse tensor is listed and cleared by what was written, and not by its shape") {
  const NewStore s;
  constexpr std::int64_t side = 1'000'000'000;
  const Tensor x = s.store.create("x", {.shape = {side, side}, .dtype = DType::int32, .chunks = {10, 10}});
  for (const std::int64_t at : {std::int64_t{5}, side / 2, side / 2 + 1, side - 1}) x.write({at, at}, 7);
  CHECK(written_origins(x) == std::vector<Shape>{{0, 0}, {side / 2, side / 2}, {side - 10, side - 10}});

  x.write({Slice{side / 2, side - 1, 2}}, 0);
  CHECK(values(x, {Indices{5, side / 2, side / 2 + 1, side - 1}, Indices{5, side / 2, side / 2 + 1, side - 1}}) ==
        Ints{7, 0, 7, 7});
  x.write({Indices{side - 1, 6}}, 0);
  CHECK(written_origins(x) == std::vector<Shape>{{0, 0}, {side / 2, side / 2}});
  x.write({}, 0);
  CHECK(written_origins(x).empty());
}

TEST_CASE("with default chunks, appending a step in time rewrites no earlier one") {
  const NewStore s;
  const auto chunks_of = [&](const Shape& shape, const Names& dims) {
    return s.store.create("x", {.shape = shape, .dtype = DType::float32, .dims = dims, .overwrite = true}).chunks();
  };
  CHECK(chunks_of({0, 721, 1440}, {})[0] == 1);
  CHECK(chunks_of({1, 721, 1440}, {})[0] == 1);
  CHECK(chunks_of({365, 721, 1440}, {"valid_time", "lat", "lon"})[0] == 1);
  CHECK(chunks_of({512, 512, 512}, {})[0] > 1);
}

TEST_CASE("the count of tensors agrees with their names, in a store, a snapshot and a transaction") {
  const NewStore s;
  for (const char* name : {"a", "b", "c"}) s.store.create(name, {.data = 1});
  const Snapshot snapshot = s.store.snapshot();
  s.store.remove("a");
  std::optional temporary = s.store.create("temporary", {.data = 1, .persistent = false});
  CHECK(s.store.size() == 3);
  temporary.reset();
  CHECK(s.store.size() == 2);
  CHECK(snapshot.size() == 3);
  const Transaction transaction = s.store.transaction();
  transaction.create("d", {.data = 1});
  transaction.create("b", {.data = 1, .overwrite = true});
  transaction.rename("c", "e");
  CHECK(transaction.size() == 3);
}

TEST_CASE("among many files, a first write looks for leftovers only after a writer was killed") {
  const NewStore s;
  for (int i = 0; i < 70; ++i) s.store.create(std::to_string(i), {.data = 1, .storage = Storage::mapped});
  s.store.close();
  const Path stray = s.path / "mapped" / "999.npy";
  write_file(stray, "only a look at every file finds this");
  s.reopen().update_attrs({{"first", "1"}});
  CHECK(status_of(stray).has_value());

  REQUIRE(run_children(1, [&](int) {
    const Transaction transaction = s.reopen().transaction();
    transaction.create("lost", {.data = 1, .storage = Storage::mapped});
    _exit(0);
  }));
  s.reopen().update_attrs({{"second", "2"}});
  CHECK(s.files_in("mapped").size() == 70);
}

TEST_CASE("setting one attribute writes as little among thousands as alone, whatever its key") {
  const NewStore s;
  AttributeChanges many;
  for (int i = 0; i < 3000; ++i) many[std::to_string(i)] = "1";
  const std::string long_key(5000, 'k');
  for (const std::string& key : {std::string(), std::string(1, '\0'), long_key + "a", long_key + "b"})
    many[key] = std::to_string(key.size()) + (key.ends_with('b') ? "2" : "");
  s.store.update_attrs(many);
  std::uint64_t journalled = 0;
  {
    const ScopedFileHook hook([&](const FileEvent& event) {
      if (event.call == FileCall::write && event.path.extension() == ".log") journalled += event.size;
      return 0;
    });
    s.store.update_attrs({{"7", many["7"] = "2"}});
  }
  CHECK(journalled < 1000);
  CHECK(s.store.attrs().size() == many.size());
  for (const auto& [key, value] : many) REQUIRE(s.store.attr(key) == value);
}

}  // namespace
}  // namespace tstore::testing
