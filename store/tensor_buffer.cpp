// The backing of a Buffer over a mapped tensor.
#include <tstore/tensor.hpp>

#include "buffers/buffer/core.hpp"
#include "mmap/base/fail.hpp"
#include "store/engine/text.hpp"

namespace tstore {
namespace {

View flat_view(const Tensor& tensor, Access access) {
  const View view = tensor.view(access);
  return view.reshape({view.size()});
}

class TensorBacking final : public Backing {
 public:
  explicit TensorBacking(Tensor tensor) : tensor_(std::move(tensor)) {}

  [[nodiscard]] BackingKind kind() const override { return BackingKind::tensor; }
  [[nodiscard]] std::uint64_t generation() const override { return tensor_.generation(); }
  void flush() override { tensor_.flush(); }
  [[nodiscard]] bool persistent() const override { return tensor_.persistent(); }
  void set_persistent(bool persistent) override { tensor_.set_persistent(persistent); }

  [[nodiscard]] View grow(const View& /*kept*/, std::int64_t size) override {
    const Shape shape = shape_for(size);
    try {
      tensor_.resize(shape);
    } catch (const Unsupported&) {
      // Someone else has added those rows and more.
      if (tensor_.size() < size) throw;
    }
    return flat_view(tensor_, Access::write);
  }

  void set_constant(bool constant, View& memory) override {
    if (!constant) {
      fail<Unsupported>("{} is constant for good; copy it to get one that can change", quote(tensor_.name()));
    }
    if (!memory.writable()) return tensor_.freeze();
    memory = flat_view(tensor_, Access::read);  // Our own writable mapping would make the tensor busy.
    try {
      tensor_.freeze();
    } catch (...) {
      memory = flat_view(tensor_, Access::write);
      throw;
    }
  }

 private:
  [[nodiscard]] Shape shape_for(std::int64_t size) const {
    const Shape shape = tensor_.shape();
    Shape grown = shape;
    if (!shape.empty()) {
      grown[0] = 1;
      grown[0] = size / std::max<std::int64_t>(element_count(grown), 1);
    }
    if (element_count(grown) != size) {
      fail<InvalidArgument>("cannot reallocate {} to {} elements: shape {} grows only by whole rows",
                            quote(tensor_.name()), size, to_string(shape));
    }
    return grown;
  }

  const Tensor tensor_;
};

}  // namespace

Buffer Tensor::buffer(Access access) const {
  const View memory = flat_view(*this, access);
  return BufferCore::make(std::make_shared<TensorBacking>(*this), memory, access == Access::read && constant());
}

}  // namespace tstore
