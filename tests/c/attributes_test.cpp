// The attributes of stores and tensors.
#include "tests/c/fixture.hpp"

namespace tstore::testing {
namespace {

std::string take_text(char* text) {
  std::string copy = text;
  tstore_free(text);
  return copy;
}

TEST_CASE_FIXTURE(CStore, "a store and a tensor each have their own attributes") {
  create("x", {1});
  for (const char* name : {static_cast<const char*>(nullptr), "x"}) {
    char** list = nullptr;
    char* text = nullptr;
    FAILS(tstore_attr_json(store, name, "units", &text), TSTORE_NOT_FOUND, "no attribute 'units'");
    OK(tstore_set_attr_text(store, name, "units", "\"°C\" "));
    OK(tstore_set_attr_json(store, name, "grid", R"({"a":[1]})"));
    OK(tstore_set_attr_json(store, name, "gone", "null"));
    OK(tstore_remove_attr(store, name, "gone"));
    OK(tstore_remove_attr(store, name, "gone"));
    CHECK((name == nullptr ? witness().attrs() : witness()["x"].attrs()) ==
          Attributes{{"grid", R"({"a":[1]})"}, {"units", R"("\"°C\" ")"}});
    OK(tstore_attr_keys(store, name, &list));
    CHECK(take_texts(list) == Texts{"grid", "units"});
    OK(tstore_attr_text(store, name, "units", &text));
    CHECK(take_text(text) == "\"°C\" ");
    OK(tstore_attr_json(store, name, "grid", &text));
    CHECK(take_text(text) == R"({"a":[1]})");
  }
  FAILS(tstore_set_attr_json(store, "absent", "k", "1"), TSTORE_NOT_FOUND, "'absent'");
}

TEST_CASE_FIXTURE(CStore, "numbers keep their type and shape, and convert when read") {
  const std::array<float, 4> values{1, 2, 3, 4};
  OK(tstore_set_attr_numbers(store, nullptr, "k", 2, Numbers{2, 2}.data(), TSTORE_FLOAT32, nullptr, &values));
  CHECK(witness().attr("k") == R"({"_dtype":"float32","_value":[[1.0,2.0],[3.0,4.0]]})");
  std::int64_t size = 0;
  OK(tstore_attr_size(store, nullptr, "k", &size));
  Numbers numbers(size);
  OK(tstore_attr_numbers(store, nullptr, "k", 1, &size, TSTORE_INT64, nullptr, numbers.data()));
  CHECK(numbers == Numbers{1, 2, 3, 4});
  const Numbers strides{8, 16};
  OK(tstore_attr_numbers(store, nullptr, "k", 2, Numbers{2, 2}.data(), TSTORE_INT64, strides.data(), numbers.data()));
  CHECK(numbers == Numbers{1, 3, 2, 4});
  FAILS(tstore_attr_numbers(store, nullptr, "k", 2, Numbers{4, 1}.data(), TSTORE_INT64, nullptr, numbers.data()),
        TSTORE_INVALID_ARGUMENT, "has shape (2, 2)");

  const double half = 0.5;
  OK(tstore_set_attr_numbers(store, nullptr, "k", 0, nullptr, TSTORE_FLOAT64, nullptr, &half));
  CHECK(witness().attr("k") == "0.5");
  FAILS(tstore_attr_numbers(store, nullptr, "k", 0, nullptr, TSTORE_INT64, nullptr, &size), TSTORE_INVALID_ARGUMENT,
        "0.5");
}

TEST_CASE_FIXTURE(CStore, "a value of the wrong kind is refused") {
  char* text = nullptr;
  std::int64_t size = 0;
  FAILS(tstore_set_attr_json(store, nullptr, "k", "kelvin"), TSTORE_INVALID_ARGUMENT, "JSON");
  FAILS(tstore_set_attr_text(store, nullptr, "k", "\xff"), TSTORE_INVALID_ARGUMENT, "UTF-8");
  OK(tstore_set_attr_json(store, nullptr, "k", "1"));
  FAILS(tstore_attr_text(store, nullptr, "k", &text), TSTORE_INVALID_TYPE, "not text");
  OK(tstore_set_attr_json(store, nullptr, "k", R"("a\u0000b")"));
  FAILS(tstore_attr_size(store, nullptr, "k", &size), TSTORE_INVALID_TYPE, "not numbers");
  FAILS(tstore_attr_text(store, nullptr, "k", &text), TSTORE_UNSUPPORTED, "zero byte");
}

}  // namespace
}  // namespace tstore::testing
