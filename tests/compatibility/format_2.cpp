// What test_format_2.py cannot read of format_2.tar.xz: the tensor with a custom codec.
#include "tests/compatibility/inverted_codec.hpp"
#include "tests/store/helpers.hpp"

namespace tstore::testing {
namespace {

TEST_CASE("a custom codec's tensor of format 2 is read from the store, from its remote and after a pull") {
  register_inverted_codec();
  const ScratchFolder folder;
  std::filesystem::copy(FORMAT_2_STORE, folder / "store", std::filesystem::copy_options::recursive);
  pull(folder_of_objects(FORMAT_2_REMOTE), folder / "pulled");
  for (const Path& path : {folder / "store", Path(FORMAT_2_REMOTE), folder / "pulled"}) {
    CAPTURE(path.native());
    const Store store = Store::open(path);
    CHECK(values(store["custom"]) == Ints{1, -2, 3});
    CHECK(values(store.snapshot("first")["custom"]) == Ints{1, -2, 3});
    CHECK(store.verify().empty());
  }
  const Tensor custom = Store::open(folder / "store", {.mode = Mode::read_write})["custom"];
  custom.append(Ints{4});
  CHECK(values(custom) == Ints{1, -2, 3, 4});
}

}  // namespace
}  // namespace tstore::testing
