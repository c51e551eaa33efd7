// What each function does with a wrong argument.
#include <cmath>
#include <thread>

#include "tests/c/fixture.hpp"

namespace tstore::testing {
namespace {

#define NAMES(call, argument) FAILS(call, TSTORE_INVALID_ARGUMENT, "argument '" argument "'")

struct Arguments : CStore {
  Arguments() { OK(tstore_set_attr_json(store, nullptr, "k", "1")); }
  tstore_tensor* x = create("x", {2}, TSTORE_MAPPED);
  const std::int64_t two = 2;
  const std::int64_t negative = -1;
  std::array<std::int64_t, 2> data{};
  std::uint64_t generation = 0;
  int number = 0;
  tstore_store* other = nullptr;
  tstore_tensor* tensor = nullptr;
  tstore_info* info = nullptr;
  tstore_view* view = nullptr;
  char** list = nullptr;
  char* text = nullptr;
};

TEST_CASE_FIXTURE(Arguments, "a null handle is named") {
  NAMES(tstore_generation(nullptr, &generation), "store");
  NAMES(tstore_wait(nullptr, 0, 0, nullptr), "store");
  NAMES(tstore_keys(nullptr, "", &list), "store");
  NAMES(tstore_rename(nullptr, "x", "y"), "store");
  NAMES(tstore_remove(nullptr, "x"), "store");
  NAMES(tstore_transaction(nullptr, "", &other), "store");
  NAMES(tstore_commit(nullptr, nullptr), "transaction");
  NAMES(tstore_snapshot(nullptr, nullptr, &other), "store");
  NAMES(tstore_snapshot_at(nullptr, 0, &other), "store");
  NAMES(tstore_tag(nullptr, "t", 0), "store");
  NAMES(tstore_untag(nullptr, "t"), "store");
  NAMES(tstore_tags(nullptr, &list), "store");
  NAMES(tstore_restore(nullptr, "t", 0), "store");
  NAMES(tstore_create(nullptr, "y", TSTORE_INT8, 1, &two, 0, nullptr, nullptr), "store");
  NAMES(tstore_tensor_open(nullptr, "x", 0, &tensor), "store");
  NAMES(tstore_tensor_info(nullptr, &info), "tensor");
  NAMES(tstore_ndim(nullptr, &number), "tensor");
  NAMES(tstore_shape(nullptr, 1, data.data()), "tensor");
  NAMES(tstore_resize(nullptr, 1, &two), "tensor");
  NAMES(tstore_read(nullptr, 1, nullptr, &two, nullptr, TSTORE_INT64, nullptr, &data), "tensor");
  NAMES(tstore_write(nullptr, 1, nullptr, &two, nullptr, TSTORE_INT64, nullptr, &data), "tensor");
  NAMES(tstore_append(nullptr, 1, &two, TSTORE_INT64, nullptr, &data, nullptr), "tensor");
  NAMES(tstore_map(nullptr, 0, &view), "tensor");
  NAMES(tstore_flush(nullptr), "tensor");
  NAMES(tstore_attr_keys(nullptr, nullptr, &list), "store");
  NAMES(tstore_attr_json(nullptr, nullptr, "k", &text), "store");
  NAMES(tstore_attr_text(nullptr, nullptr, "k", &text), "store");
  NAMES(tstore_attr_size(nullptr, nullptr, "k", data.data()), "store");
  NAMES(tstore_attr_numbers(nullptr, nullptr, "k", 0, nullptr, TSTORE_INT64, nullptr, &data), "store");
  NAMES(tstore_set_attr_json(nullptr, nullptr, "k", "1"), "store");
  NAMES(tstore_set_attr_text(nullptr, nullptr, "k", "1"), "store");
  NAMES(tstore_set_attr_numbers(nullptr, nullptr, "k", 1, &two, TSTORE_INT64, nullptr, &data), "store");
  NAMES(tstore_remove_attr(nullptr, nullptr, "k"), "store");
}

TEST_CASE("releasing null does nothing") {
  OK(tstore_close(nullptr));
  OK(tstore_tensor_close(nullptr));
  OK(tstore_unmap(nullptr));
  tstore_free(nullptr);
}

TEST_CASE_FIXTURE(Arguments, "any other null pointer is named, and nothing is committed") {
  const Generation before = witness().generation();
  NAMES(tstore_dtype(nullptr, &number), "name");
  NAMES(tstore_dtype("int8", nullptr), "dtype");
  NAMES(tstore_open(nullptr, 0, nullptr, &other), "path");
  NAMES(tstore_open(path.c_str(), 0, nullptr, nullptr), "store");
  NAMES(tstore_generation(store, nullptr), "generation");
  NAMES(tstore_keys(store, "", nullptr), "names");
  NAMES(tstore_rename(store, nullptr, "y"), "from");
  NAMES(tstore_rename(store, "x", nullptr), "to");
  NAMES(tstore_remove(store, nullptr), "name");
  NAMES(tstore_transaction(store, "", nullptr), "transaction");
  NAMES(tstore_snapshot(store, nullptr, nullptr), "snapshot");
  NAMES(tstore_snapshot_at(store, 0, nullptr), "snapshot");
  NAMES(tstore_tag(store, nullptr, 0), "name");
  NAMES(tstore_untag(store, nullptr), "name");
  NAMES(tstore_tags(store, nullptr), "names");
  NAMES(tstore_restore(store, nullptr, 0), "tag");
  NAMES(tstore_create(store, nullptr, TSTORE_INT8, 1, &two, 0, nullptr, nullptr), "name");
  NAMES(tstore_create(store, "y", TSTORE_INT8, 1, nullptr, 0, nullptr, nullptr), "shape");
  NAMES(tstore_tensor_open(store, nullptr, 0, &tensor), "name");
  NAMES(tstore_tensor_open(store, "x", 0, nullptr), "tensor");
  NAMES(tstore_tensor_info(x, nullptr), "info");
  NAMES(tstore_ndim(x, nullptr), "ndim");
  NAMES(tstore_shape(x, 1, nullptr), "shape");
  NAMES(tstore_resize(x, 1, nullptr), "shape");
  NAMES(tstore_read(x, 1, nullptr, nullptr, nullptr, TSTORE_INT64, nullptr, &data), "count");
  NAMES(tstore_read(x, 1, nullptr, &two, nullptr, TSTORE_INT64, nullptr, nullptr), "data");
  NAMES(tstore_write(x, 1, nullptr, nullptr, nullptr, TSTORE_INT64, nullptr, &data), "count");
  NAMES(tstore_write(x, 1, nullptr, &two, nullptr, TSTORE_INT64, nullptr, nullptr), "data");
  NAMES(tstore_append(x, 1, nullptr, TSTORE_INT64, nullptr, &data, nullptr), "shape");
  NAMES(tstore_append(x, 1, &two, TSTORE_INT64, nullptr, nullptr, nullptr), "data");
  NAMES(tstore_map(x, 0, nullptr), "view");
  NAMES(tstore_attr_keys(store, nullptr, nullptr), "keys");
  NAMES(tstore_attr_json(store, nullptr, nullptr, &text), "key");
  NAMES(tstore_attr_json(store, nullptr, "k", nullptr), "json");
  NAMES(tstore_attr_text(store, nullptr, nullptr, &text), "key");
  NAMES(tstore_attr_text(store, nullptr, "k", nullptr), "text");
  NAMES(tstore_attr_size(store, nullptr, nullptr, data.data()), "key");
  NAMES(tstore_attr_size(store, nullptr, "k", nullptr), "size");
  NAMES(tstore_attr_numbers(store, nullptr, nullptr, 0, nullptr, TSTORE_INT64, nullptr, &data), "key");
  NAMES(tstore_attr_numbers(store, nullptr, "k", 0, nullptr, TSTORE_INT64, nullptr, nullptr), "data");
  NAMES(tstore_set_attr_json(store, nullptr, nullptr, "1"), "key");
  NAMES(tstore_set_attr_json(store, nullptr, "k", nullptr), "json");
  NAMES(tstore_set_attr_text(store, nullptr, nullptr, "1"), "key");
  NAMES(tstore_set_attr_text(store, nullptr, "k", nullptr), "text");
  NAMES(tstore_set_attr_numbers(store, nullptr, nullptr, 1, &two, TSTORE_INT64, nullptr, &data), "key");
  NAMES(tstore_set_attr_numbers(store, nullptr, "k", 1, nullptr, TSTORE_INT64, nullptr, &data), "shape");
  NAMES(tstore_set_attr_numbers(store, nullptr, "k", 1, &two, TSTORE_INT64, nullptr, nullptr), "data");
  NAMES(tstore_remove_attr(store, nullptr, nullptr), "key");
  CHECK(witness().generation() == before);
}

TEST_CASE_FIXTURE(Arguments, "a number out of range is named") {
  for (const int ndim : {-1, TSTORE_MAX_NDIM + 1}) {
    NAMES(tstore_create(store, "y", TSTORE_INT8, ndim, &two, 0, nullptr, nullptr), "ndim");
    NAMES(tstore_append(x, ndim, &two, TSTORE_INT64, nullptr, &data, nullptr), "ndim");
    NAMES(tstore_set_attr_numbers(store, nullptr, "k", ndim, &two, TSTORE_INT64, nullptr, &data), "ndim");
  }
  for (const int ndim : {-1, 0, 2}) {
    NAMES(tstore_shape(x, ndim, data.data()), "ndim");
    NAMES(tstore_resize(x, ndim, &two), "ndim");
    NAMES(tstore_read(x, ndim, nullptr, &two, nullptr, TSTORE_INT64, nullptr, &data), "ndim");
    NAMES(tstore_write(x, ndim, nullptr, &two, nullptr, TSTORE_INT64, nullptr, &data), "ndim");
  }
  for (const int dtype : {-1, 0, 25, static_cast<int>(DType::text), 256 + TSTORE_INT8}) {
    FAILS(tstore_create(store, "y", dtype, 1, &two, 0, nullptr, nullptr), TSTORE_INVALID_TYPE, "'dtype'");
    FAILS(tstore_read(x, 1, nullptr, &two, nullptr, dtype, nullptr, &data), TSTORE_INVALID_TYPE, "'dtype'");
    FAILS(tstore_write(x, 1, nullptr, &two, nullptr, dtype, nullptr, &data), TSTORE_INVALID_TYPE, "'dtype'");
    FAILS(tstore_append(x, 1, &two, dtype, nullptr, &data, nullptr), TSTORE_INVALID_TYPE, "'dtype'");
    FAILS(tstore_attr_numbers(store, nullptr, "k", 0, nullptr, dtype, nullptr, &data), TSTORE_INVALID_TYPE, "'dtype'");
    FAILS(tstore_set_attr_numbers(store, nullptr, "k", 1, &two, dtype, nullptr, &data), TSTORE_INVALID_TYPE, "'dtype'");
  }
  NAMES(tstore_create(store, "y", TSTORE_INT8, 2, Numbers{1, ragged}.data(), 0, nullptr, nullptr), "shape");
  NAMES(tstore_resize(x, 1, &negative), "shape");
  NAMES(tstore_append(x, 1, &negative, TSTORE_INT64, nullptr, &data, nullptr), "shape");
  NAMES(tstore_read(x, 1, nullptr, &negative, nullptr, TSTORE_INT64, nullptr, &data), "count");
  NAMES(tstore_write(x, 1, nullptr, &two, Numbers{0}.data(), TSTORE_INT64, nullptr, &data), "step");
  FAILS(tstore_read(x, 1, nullptr, &two, nullptr, TSTORE_INT64, Numbers{INT64_MAX}.data(), &data),
        TSTORE_INVALID_ARGUMENT, "strides");
  NAMES(tstore_wait(store, 0, NAN, nullptr), "timeout");
  NAMES(tstore_attr_numbers(store, nullptr, "k", 1, &two, TSTORE_INT64, nullptr, &data), "shape");
}

TEST_CASE_FIXTURE(Arguments, "a flag of another call is refused") {
  NAMES(tstore_open(path.c_str(), TSTORE_OVERWRITE, nullptr, &other), "flags");
  NAMES(tstore_create(store, "y", TSTORE_INT8, 1, &two, TSTORE_MAPPED, nullptr, nullptr), "flags");
  NAMES(tstore_tensor_open(store, "x", TSTORE_WRITE, &tensor), "flags");
  NAMES(tstore_tag(store, "t", TSTORE_WRITE), "flags");
  NAMES(tstore_restore(store, "t", TSTORE_OVERWRITE), "flags");
  NAMES(tstore_map(x, -1, &view), "flags");
}

TEST_CASE_FIXTURE(Arguments, "a wrong option is named") {
  const auto open_with = [&](tstore_open_options options) { return tstore_open(path.c_str(), 0, &options, &other); };
  constexpr std::size_t open_size = sizeof(tstore_open_options);
  NAMES(open_with({}), "options->size");
  NAMES(open_with({.size = SIZE_MAX}), "options->size");
  NAMES(open_with({.size = open_size, .threads = -1}), "options->threads");
  NAMES(open_with({.size = open_size, .cache_bytes = -2}), "options->cache_bytes");
  NAMES(open_with({.size = open_size, .busy_timeout = -2}), "options->busy_timeout");

  const auto create_with = [&](tstore_create_options options) {
    return tstore_create(store, "y", TSTORE_INT8, 1, &two, 0, &options, nullptr);
  };
  constexpr std::size_t size = sizeof(tstore_create_options);
  const char* const no_name = nullptr;
  NAMES(create_with({.size = sizeof(void*)}), "options->size");
  NAMES(create_with({.size = size, .storage = 3}), "options->storage");
  NAMES(create_with({.size = size, .dims = &no_name}), "options->dims[0]");
  FAILS(create_with({.size = size, .fill_dtype = 99, .fill_value = &two}), TSTORE_INVALID_TYPE, "fill_dtype");
  FAILS(create_with({.size = size, .codec = "lzma"}), TSTORE_INVALID_ARGUMENT, "lzma");
}

TEST_CASE_FIXTURE(Arguments, "the options of a later header work until a new field is set") {
  struct {
    tstore_create_options known{.size = sizeof(tstore_create_options) + sizeof(std::int64_t)};
    std::int64_t later = 0;
  } options;
  OK(tstore_create(store, "y", TSTORE_INT8, 1, &two, 0, &options.known, nullptr));
  options.later = 1;
  FAILS(tstore_create(store, "z", TSTORE_INT8, 1, &two, 0, &options.known, nullptr), TSTORE_UNSUPPORTED, "'options'");
}

TEST_CASE_FIXTURE(Arguments, "a failure leaves null in place of its result") {
  other = store;
  CHECK(tstore_open(nullptr, 0, nullptr, &other) != TSTORE_OK);
  CHECK(other == nullptr);
  tensor = x;
  CHECK(tstore_create(store, "x", TSTORE_INT8, -1, &two, 0, nullptr, &tensor) != TSTORE_OK);
  CHECK(tensor == nullptr);
  text = path.data();
  CHECK(tstore_attr_text(store, nullptr, "absent", &text) != TSTORE_OK);
  CHECK((text == nullptr));
}

TEST_CASE_FIXTURE(Arguments, "each thread has its own message, which a success leaves") {
  NAMES(tstore_flush(nullptr), "tensor");
  std::thread([] {
    CHECK(std::string(tstore_last_error()).empty());
    NAMES(tstore_commit(nullptr, nullptr), "transaction");
  }).join();
  OK(tstore_flush(x));
  CHECK(std::string(tstore_last_error()) == "the argument 'tensor' is NULL");
}

TEST_CASE("a very long message is cut between characters") {
  std::string name;
  for (int i = 0; i < 5000; ++i) name += "é";
  int dtype = 0;
  for (const std::string& shifted : {name, "x" + name}) {
    CHECK(tstore_dtype(shifted.c_str(), &dtype) == TSTORE_INVALID_TYPE);
    CHECK(std::string(tstore_last_error()).ends_with("é"));
  }
}

}  // namespace
}  // namespace tstore::testing
