// Opening stores, and creating, describing and naming tensors.
#include <pthread.h>

#include <fstream>
#include <thread>

#include "tests/c/fixture.hpp"

namespace tstore::testing {
namespace {

TEST_CASE("the version and the types are those of C++") {
  CHECK(tstore_version() == version());
  const std::map<std::string, int> constants{
      {"bool", TSTORE_BOOL},       {"int8", TSTORE_INT8},           {"int16", TSTORE_INT16},
      {"int32", TSTORE_INT32},     {"int64", TSTORE_INT64},         {"uint8", TSTORE_UINT8},
      {"uint16", TSTORE_UINT16},   {"uint32", TSTORE_UINT32},       {"uint64", TSTORE_UINT64},
      {"float16", TSTORE_FLOAT16}, {"bfloat16", TSTORE_BFLOAT16},   {"float32", TSTORE_FLOAT32},
      {"float64", TSTORE_FLOAT64}, {"complex64", TSTORE_COMPLEX64}, {"complex128", TSTORE_COMPLEX128}};
  int dtype = 0;
  for (const auto& [name, constant] : constants) {
    OK(tstore_dtype(name.c_str(), &dtype));
    CHECK(dtype == constant);
  }
  FAILS(tstore_dtype("real", &dtype), TSTORE_INVALID_TYPE, "'real'");
}

TEST_CASE_FIXTURE(CStore, "the flags choose whether a store is made or can change") {
  const std::string missing = folder / "missing";
  tstore_store* other = nullptr;
  FAILS(tstore_open(missing.c_str(), 0, nullptr, &other), TSTORE_NOT_FOUND, "missing");
  FAILS(tstore_open(missing.c_str(), TSTORE_WRITE, nullptr, &other), TSTORE_NOT_FOUND, "missing");
  FAILS(tstore_open(path.c_str(), TSTORE_CREATE_NEW, nullptr, &other), TSTORE_EXISTS, "data.tstore");
  for (const int flags : {0, +TSTORE_WRITE, +TSTORE_CREATE}) {
    OK(tstore_open(path.c_str(), flags, nullptr, &other));
    CHECK(tstore_set_attr_json(other, nullptr, "k", "1") == (flags == 0 ? TSTORE_READ_ONLY : TSTORE_OK));
    OK(tstore_close(other));
  }
  OK(tstore_open(missing.c_str(), TSTORE_CREATE, nullptr, &other));
  OK(tstore_close(other));
  CHECK(Store::open(missing).syncs());
  CHECK_FALSE(witness().syncs());
  FAILS(tstore_open(missing.c_str(), TSTORE_WRITE | TSTORE_NO_SYNC, nullptr, &other), TSTORE_INVALID_ARGUMENT, "sync");
}

TEST_CASE_FIXTURE(CStore, "tensors are listed, renamed and removed") {
  CHECK(keys(store).empty());
  tstore_tensor* x = create("b/près", {2});
  create("a", {});
  CHECK(keys(store) == Texts{"a", "b/près"});
  CHECK(keys(store, "b/") == Texts{"b/près"});
  FAILS(tstore_rename(store, "b/près", "a"), TSTORE_EXISTS, "'a'");
  OK(tstore_rename(store, "b/près", "c"));
  CHECK(keys(store) == Texts{"a", "c"});
  std::int64_t extent = 0;
  OK(tstore_shape(x, 1, &extent));
  CHECK(extent == 2);
  OK(tstore_remove(store, "c"));
  FAILS(tstore_shape(x, 1, &extent), TSTORE_NOT_FOUND, "deleted");
  FAILS(tstore_remove(store, "c"), TSTORE_NOT_FOUND, "'c'");
  FAILS(tstore_tensor_open(store, "c", 0, &x), TSTORE_NOT_FOUND, "'c'");
}

TEST_CASE_FIXTURE(CStore, "a tensor is described as it was created") {
  const double fill = -9;
  const Numbers chunks{2, -1};
  const std::array dims{"time", "x"};
  const tstore_create_options options{.size = sizeof options,
                                      .fill_dtype = TSTORE_FLOAT64,
                                      .fill_value = &fill,
                                      .chunks = chunks.data(),
                                      .codec = "zstd:5",
                                      .dims = dims.data()};
  OK(tstore_create(store, "x", TSTORE_INT16, 2, Numbers{1, 3}.data(), 0, &options, nullptr));
  tstore_tensor* x = open(store, "x");
  OK(tstore_append(x, 1, Numbers{3}.data(), TSTORE_INT64, nullptr, counting(3).data(), nullptr));
  OK(tstore_resize(x, 2, Numbers{3, 3}.data()));
  CHECK(stored("x") == Numbers{-9, -9, -9, 0, 1, 2, -9, -9, -9});

  int ndim = 0;
  OK(tstore_ndim(x, &ndim));
  CHECK(ndim == 2);
  tstore_info* info = nullptr;
  OK(tstore_tensor_info(x, &info));
  CHECK(Texts{info->name, info->dtype_name, info->codec, info->dims[0], info->dims[1]} ==
        Texts{"x", "int16", "zstd:5", "time", "x"});
  CHECK(Numbers{info->dtype, info->item_size, info->storage, info->ndim} ==
        Numbers{TSTORE_INT16, 2, TSTORE_CHUNKED, 2});
  CHECK(Numbers{info->shape[0], info->shape[1], info->chunks[0], info->chunks[1]} == Numbers{3, 3, 2, 3});
  CHECK(*static_cast<const std::int16_t*>(info->fill_value) == -9);
  CHECK(info->generation == 3);
  CHECK(info->stored_bytes == witness().info("x").stored_bytes);
  tstore_free(info);

  OK(tstore_tensor_info(create("mapped", Numbers(TSTORE_MAX_NDIM, 1), TSTORE_MAPPED), &info));
  CHECK(Numbers{info->storage, info->ndim} == Numbers{TSTORE_MAPPED, TSTORE_MAX_NDIM});
  CHECK((info->chunks == nullptr && info->codec == nullptr && info->dims == nullptr));
  tstore_free(info);
}

TEST_CASE_FIXTURE(CStore, "a name that is taken is refused, kept or replaced") {
  create("x", {2});
  const std::int64_t three = 3;
  FAILS(tstore_create(store, "x", TSTORE_INT32, 1, &three, 0, nullptr, nullptr), TSTORE_EXISTS, "'x'");
  OK(tstore_create(store, "x", TSTORE_INT32, 1, &three, TSTORE_EXIST_OK, nullptr, nullptr));
  CHECK(stored("x") == Numbers{0, 1});
  OK(tstore_create(store, "x", TSTORE_INT32, 1, &three, TSTORE_OVERWRITE, nullptr, nullptr));
  CHECK(stored("x") == Numbers{0, 0, 0});
}

TEST_CASE_FIXTURE(CStore, "text and ragged rows are described, and not read") {
  witness().create("text", {.shape = {2}, .dtype = DType::text});
  witness().create("rows", {.shape = {2, ragged}, .dtype = DType::int8});
  tstore_info* info = nullptr;
  OK(tstore_tensor_info(open(store, "text"), &info));
  CHECK((std::string(info->dtype_name) == "str" && info->item_size == 0 && info->fill_value == nullptr));
  tstore_free(info);
  tstore_tensor* rows = open(store, "rows");
  Numbers shape(2);
  OK(tstore_shape(rows, 2, shape.data()));
  CHECK(shape == Numbers{2, -1});
  FAILS(tstore_read(rows, 2, nullptr, Numbers{1, 1}.data(), nullptr, TSTORE_INT8, nullptr, shape.data()),
        TSTORE_INVALID_TYPE, "ragged");
}

TEST_CASE_FIXTURE(CStore, "a tensor refuses calls once its store is closed") {
  tstore_tensor* x = create("x", {2});
  OK(tstore_close(std::exchange(store, nullptr)));
  FAILS(tstore_flush(x), TSTORE_INVALID_ARGUMENT, "closed");
}

TEST_CASE_FIXTURE(CStore, "wait returns a later generation, or times out") {
  std::uint64_t generation = 9;
  OK(tstore_generation(store, &generation));
  CHECK(generation == 0);
  FAILS(tstore_wait(store, 0, 0, &generation), TSTORE_TIMEOUT, "after 0");
  for (const double timeout : {-1.0, 60.0, 1e300}) {
    const std::uint64_t after = generation;
    const std::jthread writer([&] { witness().set_attr("k", timeout); });
    OK(tstore_wait(store, after, timeout, &generation));
    CHECK(generation == after + 1);
  }
}

TEST_CASE_FIXTURE(CStore, "a thread is cancelled only after its call returns") {
  struct Call {
    tstore_store* store;
    int status;
  } call{.store = store, .status = TSTORE_ERROR};
  const auto wait = [](void* argument) -> void* {
    auto& [source, status] = *static_cast<Call*>(argument);
    pthread_cancel(pthread_self());
    status = tstore_wait(source, 0, 0.05, nullptr);
    if (status == TSTORE_TIMEOUT) status = tstore_tag(source, "kept", 0);
    pthread_testcancel();
    return nullptr;
  };
  pthread_t thread{};
  void* result = nullptr;
  REQUIRE(pthread_create(&thread, nullptr, wait, &call) == 0);
  REQUIRE(pthread_join(thread, &result) == 0);
  CHECK(result == PTHREAD_CANCELED);
  CHECK(call.status == TSTORE_OK);
}

TEST_CASE_FIXTURE(CStore, "an append is busy after its timeout, while a transaction holds the end") {
  create("x", {1});
  tstore_open_options options{.size = sizeof options, .threads = 1, .cache_bytes = 1, .busy_timeout = 0.01};
  SUBCASE("a short one") {}
  SUBCASE("none, and no cache") { options = {.size = sizeof options, .cache_bytes = -1, .busy_timeout = -1}; }
  tstore_store* impatient = nullptr;
  OK(tstore_open(path.c_str(), TSTORE_WRITE, &options, &impatient));
  tstore_tensor* x = open(impatient, "x");
  const Store holder = witness();
  const Transaction transaction = holder.transaction();
  transaction["x"].append(1);
  std::thread([&] {
    FAILS(tstore_append(x, 0, nullptr, TSTORE_INT8, nullptr, "", nullptr), TSTORE_BUSY, "'x'");
  }).join();
  OK(tstore_close(impatient));
}

TEST_CASE_FIXTURE(CStore, "a damaged chunk is corrupt") {
  const Numbers shape{100'000};
  const tstore_create_options options{.size = sizeof options, .codec = "none"};
  OK(tstore_create(store, "x", TSTORE_INT64, 1, shape.data(), 0, &options, nullptr));
  Numbers values = counting(100'000);
  OK(tstore_write(open(store, "x"), 1, nullptr, shape.data(), nullptr, TSTORE_INT64, nullptr, values.data()));
  OK(tstore_close(std::exchange(store, nullptr)));
  for (const auto& file : std::filesystem::recursive_directory_iterator(path)) {
    if (file.path().parent_path() != path && file.is_regular_file() && file.file_size() > 400'000)
      std::fstream(file.path()).seekp(300'000) << "damage";
  }
  OK(tstore_open(path.c_str(), 0, nullptr, &store));
  FAILS(tstore_read(open(store, "x"), 1, nullptr, shape.data(), nullptr, TSTORE_INT64, nullptr, values.data()),
        TSTORE_CORRUPT, "'x'");
}

TEST_CASE_FIXTURE(CStore, "failures of the system have their statuses") {
  const tstore_create_options options{.size = sizeof options, .storage = TSTORE_MAPPED};
  FAILS(tstore_create(store, "x", TSTORE_INT8, 1, Numbers{std::int64_t{1} << 60}.data(), 0, &options, nullptr),
        TSTORE_NO_SPACE, "'x'");
  std::filesystem::create_symlink("loop", folder / "loop");
  tstore_store* other = nullptr;
  FAILS(tstore_open((folder / "loop/data").c_str(), 0, nullptr, &other), TSTORE_IO_ERROR, "loop");
}

}  // namespace
}  // namespace tstore::testing
