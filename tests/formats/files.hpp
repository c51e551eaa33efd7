// Array files built by hand from their specifications, and a store to import them into.
#pragma once

#include <doctest/doctest.h>

#include <tstore/formats.hpp>

#include "mmap/base/function_ref.hpp"
#include "mmap/file.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {

using Integers = std::vector<std::int64_t>;
using Names = std::vector<std::string>;

template <class T>
std::string raw(const std::vector<T>& values) {
  return std::string(text_of(std::as_bytes(std::span(values))));
}
/// 0, 1, 2, ... as int32.
std::string counting(std::int64_t count);

std::string npy_with_header(std::string_view header, std::string_view data, int version = 1);
std::string npy(std::string_view descr, std::string_view shape, std::string_view data, bool fortran_order = false);
std::string safetensors(std::string_view header, std::string_view data);

std::string read_file(const Path& path);
void write_file(const Path& path, std::string_view bytes);
/// Sorted.
Names entries_of(const Path& folder);
/// A tensor's elements in C order.
std::string bits_of(const Tensor& tensor);
Integers values_of(const Tensor& tensor);

void check_mentions(const std::string& text, std::string_view part);

/// Checks that `call` throws a Kind whose message holds `part`.
template <class Kind>
void check_fails(std::string_view part, FunctionRef<void()> call) {
  std::string message = "nothing was thrown";
  try {
    call();
  } catch (const Kind& error) {
    message = error.what();
  }
  check_mentions(message, part);
}

struct FilesFixture {
  ScratchFolder folder;
  Store store = Store::open(folder / "store", {.mode = Mode::create_new, .sync = false});

  [[nodiscard]] Path file(const Path& name, std::string_view bytes) const;
  /// Imports the bytes as the tensor "x", in place of any other.
  [[nodiscard]] Tensor imported(std::string_view bytes, ImportOptions options = {}) const;

  /// Checks that importing the bytes throws a Kind that mentions `part`, and commits nothing.
  template <class Kind>
  void check_refused(const Path& name, std::string_view bytes, std::string_view part,
                     const ImportOptions& options = {}) const {
    const Generation before = store.generation();
    check_fails<Kind>(part, [&] { import_file(store, file(name, bytes), options); });
    CHECK(store.generation() == before);
  }
};

}  // namespace tstore::testing
