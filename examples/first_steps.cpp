// Stores a matrix, changes part of it in place, and gathers rows. Usage: first_steps STORE
#include <iostream>

#include <tstore/tstore.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: first_steps STORE");
  using tstore::Indices, tstore::Slice;

  auto store = tstore::Store::open(argv[1], {.mode = tstore::Mode::create_if_missing});
  auto x = store.create("x", {.shape = {1'000'000, 768}, .dtype = tstore::DType::float32, .overwrite = true});
  x.write({Slice{0, 1024}, Slice{.step = 2}}, 1.5);  // x[0:1024, ::2] = 1.5, as one commit
  auto batch = x.read({Indices{5, 999'999, 2}});     // x[[5, 999999, 2]]
  auto values = batch.typed<const float>();
  std::cout << to_string(batch.shape()) << ' ' << values(0, 0) << ' ' << values(0, 1) << ' ' << values(1, 0) << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
