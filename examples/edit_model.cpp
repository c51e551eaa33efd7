// Imports a safetensors model, zeroes one row of a tensor in place, exports it, and checks that nothing else changed.
//
//   edit_model model.safetensors work wte.weight 42
//
// The folder `work` then holds edited.safetensors, and the stores that were used.
#include <cstring>
#include <iostream>
#include <string>

#include <tstore/formats.hpp>

namespace {

bool same_bits(const tstore::View& a, const tstore::View& b) {
  return a.dtype() == b.dtype() && a.shape() == b.shape() &&
         (a.size() == 0 || std::memcmp(a.data(), b.data(), a.nbytes()) == 0);
}

/// Whether `edited` is `original` but for zeros in one row.
bool differs_only_in_row(const tstore::Catalog& original, const tstore::Catalog& edited, const std::string& name,
                         std::int64_t row) {
  if (edited.keys() != original.keys() || edited.attrs() != original.attrs()) return false;
  for (const std::string& key : original.keys()) {
    const tstore::View expected = original[key].read();
    if (key == name) expected.take(0, row).assign(0);
    if (!same_bits(expected, edited[key].read())) return false;
  }
  return true;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 5) {
    std::cerr << "usage: edit_model MODEL FOLDER TENSOR ROW\n";
    return 2;
  }
  const std::filesystem::path model = argv[1];
  const std::filesystem::path folder = argv[2];
  const std::string name = argv[3];
  const std::int64_t row = std::stoll(argv[4]);
  const std::filesystem::path out = folder / "edited.safetensors";
  std::filesystem::create_directories(folder);

  const auto store = tstore::Store::open(folder / "model.tstore", {.mode = tstore::Mode::create_new});
  const tstore::Transfer imported = tstore::import_file(store, model);
  store.tag("original");  // Copies nothing.
  std::cout << "imported " << imported.names.size() << " tensors, " << imported.bytes << " bytes\n";

  store[name].write({row}, 0);  // Rewrites only the chunks that the row touches.
  tstore::export_file(store, out);
  std::cout << "zeroed row " << row << " of " << name << " and wrote " << out.native() << '\n';

  const auto exported = tstore::Store::open(folder / "exported.tstore", {.mode = tstore::Mode::create_new});
  tstore::import_file(exported, out);
  if (!differs_only_in_row(store.snapshot("original"), exported, name, row)) {
    std::cerr << "the exported model differs elsewhere\n";
    return 1;
  }
  std::cout << "every other bit is equal\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
