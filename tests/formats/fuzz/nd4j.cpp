// The bytes as one buffer of a stream, and as an array's file.
#include <sstream>
#include <tstore/error.hpp>
#include <tstore/nd4j.hpp>

#include "tests/formats/fuzz/read_all.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tstore::testing::read_all("nd4j", data, size);
  std::istringstream stream(std::string(data, data + size));
  try {
    std::ignore = tstore::read_nd4j(stream);
  } catch (const tstore::Error&) {
    return 0;
  }
  return 0;
}
