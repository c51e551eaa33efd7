// Creating, naming, copying and deleting tensors.
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

TEST_CASE("every type keeps its bits, dims, attributes and fill value on both kinds of storage") {
  const NewStore s;
  const Ints noise = random_ints(96, 1);
  const auto data_of = [&](DType dtype) {
    return View(View::Memory{.data = noise.data(), .dtype = dtype, .shape = {4, 6}});
  };
  const auto name_of = [](DType dtype, Storage storage) {
    return std::string(to_string(dtype)) + (storage == Storage::mapped ? "/m" : "/c");
  };
  for (const DType dtype : all_dtypes) {
    for (const Storage storage : {Storage::chunked, Storage::mapped}) {
      s.store
          .create(name_of(dtype, storage), {.data = data_of(dtype),
                                            .storage = storage,
                                            .fill_value = 1,
                                            .dims = {"y", "x"},
                                            .attrs = {{"unit", "\"K\""}}})
          .resize({5, 6});
    }
  }
  s.store.close();
  const Store store = s.reopen(Mode::read);
  for (const DType dtype : all_dtypes) {
    for (const Storage storage : {Storage::chunked, Storage::mapped}) {
      const Tensor tensor = store[name_of(dtype, storage)];
      CAPTURE(tensor.name());
      const View read = tensor.read({Slice{0, 4}});
      CHECK(read.dtype() == dtype);
      CHECK(std::memcmp(read.data(), noise.data(), read.nbytes()) == 0);
      CHECK(values(tensor, {4}) == Ints(6, 1));
      CHECK(tensor.fill_value().item<int>() == 1);
      CHECK(tensor.storage() == storage);
      CHECK(tensor.dims() == Names{"y", "x"});
      CHECK(tensor.attrs() == Attributes{{"unit", "\"K\""}});
    }
  }
}

TEST_CASE("the fill value is compared by its bits, and chunks of it take no space") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.shape = {1000}, .dtype = DType::float32, .chunks = {100}});
  x.write({}, 0.0F);
  CHECK(x.info().stored_bytes == 0);
  x.write({}, -0.0F);
  CHECK(std::signbit(x.read({500}).item<float>()));
  x.write({}, 0.0F);
  CHECK(x.info().stored_bytes == 0);
  CHECK_FALSE(std::signbit(x.read({500}).item<float>()));
}

TEST_CASE("names are listed by prefix in byte order") {
  const NewStore s;
  for (const char* name : {"b", "a/y", "a", "a/x", "ab"}) s.store.create(name, {.data = 1});
  CHECK(s.store.keys() == Names{"a", "a/x", "a/y", "ab", "b"});
  CHECK(s.store.keys("a/") == Names{"a/x", "a/y"});
  CHECK(s.store.keys("c").empty());
  CHECK(s.store.keys(std::string(600, 'a')).empty());
  CHECK(s.store.contains("a/x"));
  CHECK_FALSE(s.store.contains("a/"));
  CHECK_THROWS_WITH_AS(static_cast<void>(s.store["zz"]), doctest::Contains("'zz'"), NotFound);
}

TEST_CASE("a name that is not plain UTF-8 is refused") {
  const NewStore s;
  for (const std::string& name :
       Names{"", "a\nb", std::string("a\0b", 3), "\xff", "\xc3", "\xc2\x85", "\xed\xa0\x80", std::string(401, 'x')}) {
    CHECK_THROWS_AS(s.store.create(name, {.data = 1}), InvalidArgument);
    CHECK_FALSE(s.store.contains(name));
  }
  CHECK(s.store.generation() == 0);
}

TEST_CASE("a live handle follows a rename and fails after a delete") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  s.store.create("taken", {.data = Ints{2}});
  CHECK_THROWS_AS(s.store.rename("x", "taken"), Exists);
  s.store.rename("x", "y");
  x.write({}, 3);
  CHECK(x.name() == "y");
  CHECK(values(s.store["y"]) == Ints{3});
  s.store.remove("y");
  s.store.create("y", {.data = Ints{4}});
  CHECK_THROWS_WITH_AS(values(x), "cannot read 'y': it has been deleted, or replaced by another of its name", NotFound);
  CHECK_THROWS_AS(x.write({}, 1), NotFound);
}

TEST_CASE("a name that is taken needs overwrite or exist_ok") {
  const NewStore s;
  s.store.create("x", {.data = Ints{1, 2}});
  CHECK_THROWS_AS(s.store.create("x", {.data = Ints{3}}), Exists);
  CHECK(values(s.store.create("x", {.shape = {0}, .dtype = DType::int32, .exist_ok = true})) == Ints{1, 2});
  CHECK_THROWS_AS(s.store.create("x", {.shape = {2}, .dtype = DType::int64, .exist_ok = true}), Exists);
  CHECK_THROWS_AS(s.store.create("x", {.dtype = DType::uint8, .data = Ints{300}, .overwrite = true}), InvalidArgument);
  CHECK(values(s.store["x"]) == Ints{1, 2});
  CHECK(values(s.store.create("x", {.data = Ints{3}, .overwrite = true})) == Ints{3});
}

TEST_CASE("bad options are refused before anything is stored") {
  const NewStore s;
  const auto refusal = [&](const CreateOptions& options) { return error_of([&] { s.store.create("x", options); }); };
  CHECK(mentions(refusal({.shape = {3}}), "dtype"));
  CHECK(mentions(refusal({.shape = {-1}, .dtype = DType::int8}), "-1"));
  CHECK(mentions(refusal({.shape = {3}, .data = Ints{1, 2}}), "(2,)"));
  CHECK(mentions(refusal({.data = Ints{1}, .chunks = {1, 1}}), "each axis"));
  CHECK(mentions(refusal({.data = Ints{1}, .chunks = {1 << 27}}), "256 MiB"));
  CHECK(mentions(refusal({.data = Ints{1}, .storage = Storage::mapped, .chunks = {1}}), "no chunks"));
  CHECK(mentions(refusal({.data = Ints{1}, .codec = "lzma"}), "zstd"));
  CHECK(mentions(refusal({.data = Ints{1}, .fill_value = 1.5}), "1.5"));
  CHECK(mentions(refusal({.data = Ints{1}, .dims = {"a", "b"}}), "2 dims"));
  CHECK(mentions(refusal({.data = Ints{1}, .attrs = {{"unit", "kelvin"}}}), "not JSON"));
  CHECK(mentions(refusal({.data = Ints{1}, .attrs = {{"big", '"' + std::string(17 << 20, 'x') + '"'}}}), "16 MiB"));
  CHECK_THROWS_AS(
      s.store.create("x", {.shape = {std::int64_t{1} << 55}, .dtype = DType::int8, .storage = Storage::mapped}),
      NoSpace);
  CHECK(s.store.generation() == 0);
  CHECK(s.files_in("mapped").empty());
}

TEST_CASE("default chunks are whole small items, or else near-cubic") {
  const NewStore s;
  const auto chunks = [&](const Shape& shape, DType dtype, Chunking rule = Chunking::automatic) {
    return to_string(s.store.create("x", {.shape = shape, .dtype = dtype, .chunks = rule, .overwrite = true}).chunks());
  };
  CHECK(chunks({0, 64, 64}, DType::uint8) == "(16, 64, 64)");
  CHECK(chunks({100'000, 768}, DType::float16) == "(32, 768)");
  CHECK(chunks({1000, 64, 64, 3}, DType::uint8) == "(1, 64, 64, 3)");
  CHECK(chunks({2'000'000, 64, 64, 3}, DType::uint8) == "(4, 64, 64, 3)");
  CHECK(chunks({5000, 224, 224, 3}, DType::uint8) == "(1, 224, 224, 3)");
  CHECK(chunks({256, 384, 448}, DType::uint16) == "(32, 32, 32)");
  CHECK(chunks({256, 384, 448}, DType::uint16, Chunking::rows) == "(1, 384, 448)");
  CHECK(chunks({4096, 4096}, DType::float32, Chunking::blocks) == "(128, 128)");
  CHECK(chunks({1 << 20, 1 << 20}, DType::float32) == "(512, 512)");
  CHECK(chunks({}, DType::int8) == "()");
}

TEST_CASE("a tensor's generation is the last commit that changed it") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = Ints{1}});
  const Tensor y = s.store.create("y", {.data = Ints{1}});
  CHECK(x.generation() == 1);
  x.write({}, 2);
  x.write({Slice{0, 0}}, 2);
  CHECK(x.generation() == 3);
  CHECK(y.generation() == 2);
  CHECK(s.store.generation() == 3);
}

TEST_CASE("attributes are set and removed one by one, on tensors and on the store") {
  const NewStore s;
  const Tensor x = s.store.create("x", {.data = 1, .attrs = {{"a", "1"}, {"b", "[2]"}}});
  x.update_attrs({{"a", std::nullopt}, {"é", "{\"k\": null}"}});
  s.store.update_attrs({{"title", "\"t\""}});
  CHECK_THROWS_AS(x.update_attrs({{"b", "3"}, {"c", "NaN"}}), InvalidArgument);
  CHECK(x.attrs() == Attributes{{"b", "[2]"}, {"é", "{\"k\": null}"}});
  CHECK(s.reopen().attrs() == Attributes{{"title", "\"t\""}});
}

TEST_CASE("a copy can change the storage, chunks, codec, type and store") {
  const NewStore s;
  const NewStore other;
  const Ints data = arange(60'000);
  const Tensor x = s.store.create("x", {.data = View(data).reshape({30, 40, 50}),
                                        .chunks = {7, 8, 9},
                                        .fill_value = -1,
                                        .dims = {"z", "y", "x"},
                                        .attrs = {{"k", "1"}}});
  std::uint64_t progress = 0;
  const Tensor mapped =
      other.store.copy(x, "m", {.storage = Storage::mapped, .progress = [&](auto done, auto) { progress = done; }});
  const Tensor back = s.store.copy(
      mapped, "y", {.dtype = DType::float64, .storage = Storage::chunked, .chunks = Chunks{30, 1, 2}, .codec = "none"});
  CHECK(progress == data.size() * sizeof(int));
  CHECK(values(mapped) == data);
  CHECK(values(back) == data);
  CHECK(back.codec() == "noop");
  CHECK(back.chunks() == Shape{30, 1, 2});
  CHECK(back.dims() == x.dims());
  CHECK(back.attrs() == Attributes{{"k", "1"}});
  CHECK(back.fill_value().item<double>() == -1);
  CHECK_THROWS_AS(s.store.copy(x, "small", {.dtype = DType::int8}), InvalidArgument);
  CHECK_FALSE(s.store.contains("small"));
  CHECK(values(s.store.copy(x, "small", {.dtype = DType::int8, .cast = Cast::saturate}), {-1, -1, -1}) == Ints{127});
  CHECK(values(s.store.copy(x, "x", {.chunks = Chunks{1, 40, 50}, .overwrite = true})) == data);
}

TEST_CASE("copying and shrinking a sparse tensor visit only what was written") {
  const NewStore s;
  const std::int64_t side = std::int64_t{1} << 28;
  const Tensor x = s.store.create("x", {.shape = {side, side}, .dtype = DType::uint8, .chunks = {64, 64}});
  x.write({Indices{5, side / 2, -1}, Indices{-1, 3, 9}}, Ints{1, 2, 3});
  const Tensor y = s.store.copy(x, "y");
  y.resize({side, 5});
  y.resize({side, side});
  CHECK(values(y, {Indices{5, side / 2, -1}, Indices{-1, 3, 9}}) == Ints{0, 2, 0});
}

TEST_CASE_FIXTURE(NewStore, "create saturates its data and fill value only if asked") {
  CHECK_THROWS_AS(store.create("x", {.dtype = DType::int8, .data = Ints{300, 1}}), InvalidArgument);
  const Tensor x =
      store.create("x", {.dtype = DType::int8, .data = Ints{300, 1}, .cast = Cast::saturate, .fill_value = -300});
  x.resize({3});
  CHECK(x.read({}, {.dtype = DType::int32}).to_vector<std::int32_t>() == Ints{127, 1, -128});
}

TEST_CASE_FIXTURE(NewStore, "dims can be given, changed and removed between appends of single rows") {
  const Tensor x = store.create("x", {.shape = {0, 2}, .dtype = DType::int32, .chunks = {4, -1}});
  for (const Names& dims : {Names{"time", "y"}, Names{"step", ""}, Names{}}) {
    x.append(Ints{1, 2});
    x.set_dims(dims);
    CHECK(reopen()["x"].dims() == dims);
  }
  CHECK_THROWS_AS(x.set_dims({"time"}), InvalidArgument);
  CHECK(values(x) == Ints{1, 2, 1, 2, 1, 2});
}

}  // namespace
}  // namespace tstore::testing
