// Shorthand for the store's tests.
#pragma once

#include <doctest/doctest.h>

#include <functional>
#include <numeric>
#include <random>

#include <tstore/tstore.hpp>

#include "mmap/file.hpp"
#include "tests/support/scratch_folder.hpp"

namespace tstore::testing {

using Ints = std::vector<std::int32_t>;
using Names = std::vector<std::string>;

/// A new store in a folder of its own. Most tests do not sync, which changes nothing that they can see.
struct NewStore {
  explicit NewStore(OpenOptions options = {.sync = false});
  [[nodiscard]] Store reopen(Mode mode = Mode::read_write) const { return Store::open(path, {.mode = mode}); }
  [[nodiscard]] std::vector<Path> files_in(const char* subfolder) const;
  /// What the segments and mapped files take on disk.
  [[nodiscard]] std::uint64_t data_bytes() const;

  ScratchFolder folder;
  Path path = folder / "store";
  Store store;
};

/// A transaction that another thread began, so that this one can race it.
[[nodiscard]] Transaction foreign_transaction(const Store& store);

/// Sets the file hook for as long as it exists.
struct ScopedFileHook {
  explicit ScopedFileHook(std::function<int(const FileEvent&)> hook) { set_file_hook(std::move(hook)); }
  ~ScopedFileHook() { set_file_hook({}); }
  ScopedFileHook(const ScopedFileHook&) = delete;
  ScopedFileHook& operator=(const ScopedFileHook&) = delete;
};

[[nodiscard]] Ints arange(std::size_t count);
/// They do not compress.
[[nodiscard]] Ints random_ints(std::size_t count, std::uint32_t seed);
Ints values(const Tensor& tensor, const Selection& selection = {});
/// The message of the tstore error that `call` throws, or nothing.
[[nodiscard]] std::string error_of(const std::function<void()>& call);
[[nodiscard]] bool mentions(const std::string& text, std::string_view part);

[[nodiscard]] std::string read_file(const Path& path);
void write_file(const Path& path, std::string_view contents);
void flip_byte(const Path& path, std::uint64_t offset);

/// `quick`, or `thorough` if TSTORE_LONG_TESTS is set.
[[nodiscard]] int rounds(int quick, int thorough);

/// Seeded, and the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}
  /// Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(engine_() % (high - low + 1));
  }
  bool one_in(int count) { return between(1, count) == 1; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace tstore::testing
