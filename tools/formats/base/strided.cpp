#include "tools/formats/base/strided.hpp"

#include "tools/formats/base/packed.hpp"

namespace tstore::formats {
namespace {

/// Reading this much costs about as little as reading one element.
constexpr std::int64_t small_read_bytes = 4 << 10;
constexpr std::int64_t max_read_bytes = 256 << 10;

struct StridedArray {
  const File& file;
  const Shape& strides;
  std::endian byte_order;
  std::vector<std::byte> scratch;

  /// Halves the part until the stretch of the file that it spans is short and mostly wanted.
  void read(std::int64_t offset, const View& part) {
    std::int64_t below = 0;
    auto span = static_cast<std::int64_t>(item_size(part.dtype()));
    for (std::size_t axis = 0; axis < part.ndim(); ++axis) {
      const std::int64_t reach = (part.shape()[axis] - 1) * strides[axis];
      below += std::max<std::int64_t>(-reach, 0);
      span += std::abs(reach);
    }
    if (span <= std::clamp(2 * part.nbytes(), small_read_bytes, max_read_bytes)) {
      scratch.resize(span);
      read_input(file, offset - below, scratch);
      return part.assign(View(View::Memory{.data = scratch.data() + below,
                                           .dtype = part.dtype(),
                                           .shape = part.shape(),
                                           .strides = strides,
                                           .byte_order = byte_order}));
    }
    std::size_t axis = 0;
    while (part.shape()[axis] == 1) ++axis;
    const std::int64_t half = part.shape()[axis] / 2;
    read(offset, part.slice(axis, {.stop = half}));
    read(offset + half * strides[axis], part.slice(axis, {.start = half}));
  }
};

}  // namespace

void read_strided(const File& file, std::int64_t offset, const Shape& strides, std::endian byte_order,
                  const View& window) {
  StridedArray{file, strides, byte_order}.read(offset, window);
}

}  // namespace tstore::formats
