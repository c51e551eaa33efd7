#include "tests/formats/fuzz/read_all.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  return tstore::testing::read_all("safetensors-index", data, size);
}
