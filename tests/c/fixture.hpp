// A new store for each test of the C interface.
#pragma once

#include <doctest/doctest.h>

#include <numeric>
#include <string>
#include <vector>

#include <tstore/tstore.h>
#include <tstore/tstore.hpp>

#include "tests/support/scratch_folder.hpp"

#define OK(call) REQUIRE_MESSAGE((call) == TSTORE_OK, std::string(tstore_last_error()))
/// The call gives that status, and a message that has those words.
#define FAILS(call, status, words)                                    \
  do {                                                                \
    CHECK((call) == (status));                                        \
    const std::string message = tstore_last_error();                  \
    CHECK_MESSAGE(message.find(words) != std::string::npos, message); \
  } while (false)

namespace tstore::testing {

using Numbers = std::vector<std::int64_t>;
using Texts = std::vector<std::string>;

/// Frees the list.
inline Texts take_texts(char** list) {
  Texts texts;
  for (char** text = list; *text != nullptr; ++text) texts.emplace_back(*text);
  tstore_free(static_cast<void*>(list));
  return texts;
}

inline Numbers counting(std::size_t size) {
  Numbers numbers(size);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

struct CStore {
  CStore() { OK(tstore_open(path.c_str(), TSTORE_CREATE_NEW | TSTORE_NO_SYNC, nullptr, &store)); }
  ~CStore() {
    for (tstore_tensor* tensor : tensors) tstore_tensor_close(tensor);
    tstore_close(store);
  }
  CStore(const CStore&) = delete;
  CStore& operator=(const CStore&) = delete;

  /// Of int32, holding 0, 1, 2 and so on.
  tstore_tensor* create(const char* name, const Numbers& shape, int storage = TSTORE_CHUNKED) {
    const int ndim = static_cast<int>(shape.size());
    const tstore_create_options options{.size = sizeof options, .storage = storage};
    OK(tstore_create(store, name, TSTORE_INT32, ndim, shape.data(), 0, &options, &tensors.emplace_back()));
    const Numbers values = counting(element_count(Shape(shape)));
    OK(tstore_write(tensors.back(), ndim, nullptr, shape.data(), nullptr, TSTORE_INT64, nullptr, values.data()));
    return tensors.back();
  }
  tstore_tensor* open(tstore_store* source, const char* name) {
    OK(tstore_tensor_open(source, name, 0, &tensors.emplace_back()));
    return tensors.back();
  }
  static Texts keys(tstore_store* source, const char* prefix = nullptr) {
    char** names = nullptr;
    OK(tstore_keys(source, prefix, &names));
    return take_texts(names);
  }
  /// The same folder, through C++.
  [[nodiscard]] Store witness() const { return Store::open(path, {.mode = Mode::read_write}); }
  [[nodiscard]] Numbers stored(const char* name) const { return witness()[name].read().to_vector<std::int64_t>(); }

  ScratchFolder folder;
  std::string path = folder / "data.tstore";
  tstore_store* store = nullptr;
  std::vector<tstore_tensor*> tensors;
};

}  // namespace tstore::testing
