// Buffers on the heap, or over memory that the caller supplies.
#include "buffers/buffer/core.hpp"
#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

class HeapBacking final : public Backing {
 public:
  [[nodiscard]] BackingKind kind() const override { return BackingKind::heap; }
  [[nodiscard]] View grow(const View& kept, std::int64_t size) override {
    return move_into(View::allocate(kept.dtype(), {size}), kept);
  }
};

bool is_aligned(const View& memory) {
  const std::size_t parts = kind_of(memory.dtype()) == DTypeKind::complex ? 2 : 1;
  return reinterpret_cast<std::uintptr_t>(memory.data()) % (item_size(memory.dtype()) / parts) == 0;
}

}  // namespace

Buffer Buffer::allocate(DType dtype, std::int64_t size) {
  static_cast<void>(buffer_bytes(dtype, size));
  return wrap(View::allocate(dtype, {size}));
}

Buffer Buffer::wrap(const View& memory) {
  const auto require = [](bool holds, std::string_view quality) {
    if (!holds) fail<InvalidArgument>("cannot wrap elements that are not {} as a buffer; copy them first", quality);
  };
  require(memory.contiguous(), "contiguous");
  require(memory.byte_order() == std::endian::native, "in native byte order");
  require(is_aligned(memory), "aligned");
  return BufferCore::make(std::make_shared<HeapBacking>(), memory.reshape({memory.size()}));
}

}  // namespace tstore
