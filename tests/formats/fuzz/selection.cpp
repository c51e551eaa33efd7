// The text of --slice, and the windows of an export of that slice, which must add up to it.
#include <cstdlib>

#include <tstore/error.hpp>
#include <tstore/parse.hpp>

#include "tools/formats/base/region.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tstore;
  TensorInfo tensor;
  tensor.shape = {5, 4, 3};
  tensor.chunks = {2, 3, 2};
  tensor.storage = Storage::chunked;
  std::optional<formats::Region> region;
  try {
    region.emplace(tensor, parse_selection({reinterpret_cast<const char*>(data), size}));
  } catch (const Error&) {
    return 0;
  }
  std::int64_t count = 0;
  region->for_each_window({}, 7, [&](const Box& box) {
    if (region->select(box).result_shape(tensor.shape) != box.shape) std::abort();
    count += element_count(box.shape);
  });
  if (count != element_count(region->shape())) std::abort();
  return 0;
}
