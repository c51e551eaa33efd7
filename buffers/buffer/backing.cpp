#include "buffers/buffer/backing.hpp"

#include "mmap/base/fail.hpp"

namespace tstore {

void Backing::set_persistent(bool persistent) {
  if (persistent) fail<Unsupported>("cannot make a buffer persistent: it has no file; copy it to a file or a tensor");
}

std::uint64_t buffer_bytes(DType dtype, std::int64_t size) {
  if (size < 0) fail<InvalidArgument>("a buffer cannot have {} elements", size);
  return byte_count({size}, item_size(dtype));
}

View move_into(View fresh, const View& kept) {
  std::byte* tail = std::copy_n(kept.data(), kept.nbytes(), fresh.mutable_data());
  std::fill_n(tail, fresh.nbytes() - kept.nbytes(), std::byte{0});
  return fresh;
}

}  // namespace tstore
