#include "buffers/buffer/backing.hpp"

#include <new>

#include "buffers/view/copy.hpp"
#include "mmap/base/fail.hpp"

namespace tstore {

Bytes Backing::footprint(const View& memory) const { return extent_of(memory); }

void Backing::set_persistent(bool persistent) {
  if (persistent) fail<Unsupported>("cannot make a buffer persistent: it has no file; copy it to a file or a tensor");
}

std::uint64_t buffer_bytes(DType dtype, std::int64_t size) {
  if (size < 0) fail<InvalidArgument>("a buffer cannot have {} elements", size);
  return byte_count({size}, item_size(dtype));
}

View move_into(View fresh, const View& kept) {
  std::copy_n(kept.data(), kept.nbytes(), fresh.mutable_data());
  return fresh;
}

View take_with_spare(std::int64_t capacity, std::int64_t size, FunctionRef<View(std::int64_t)> take) {
  for (std::int64_t spare = capacity + capacity / 2 - size; spare > 0;) {
    try {
      return take(size + spare);
    } catch (const std::bad_alloc&) {
      spare /= 4;
    } catch (const NoSpace&) {
      spare /= 4;
    }
  }
  return take(size);
}

}  // namespace tstore
