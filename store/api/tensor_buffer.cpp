// The backing of a Buffer over a mapped tensor.
#include <tstore/tensor.hpp>

#include "buffers/buffer/core.hpp"
#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"

namespace tstore {
namespace {

View flat_view(const Tensor& tensor, Access access) {
  const View view = tensor.view(access);
  return view.reshape({view.size()});
}

class TensorBacking final : public Backing {
 public:
  /// `generation` is one at which the tensor had no more than `size` elements.
  TensorBacking(Tensor tensor, std::int64_t size, Generation generation)
      : tensor_(std::move(tensor)), size_(size), generation_(generation) {}

  [[nodiscard]] BackingKind kind() const override { return BackingKind::tensor; }

  /// With the last byte of the file's header, which an empty tensor has too.
  [[nodiscard]] Bytes footprint(const View& memory) const override {
    return {memory.data() - 1, static_cast<std::size_t>(memory.nbytes()) + 1};
  }

  [[nodiscard]] std::uint64_t generation() const override {
    const TensorInfo info = tensor_.info();
    const std::lock_guard lock(mutex_);
    if (element_count(info.shape) == size_) generation_ = info.generation;
    return generation_;
  }

  [[nodiscard]] bool frozen() const override {
    try {
      return tensor_.constant();
    } catch (const Error&) {
      return false;  // The buffer outlives the tensor and the store.
    }
  }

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
    View memory = flat_view(tensor_, Access::write);
    const std::lock_guard lock(mutex_);
    size_ = size;
    return memory;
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
  mutable std::mutex mutex_;
  std::int64_t size_;
  /// The last at which the buffer was seen to have all of the tensor.
  mutable Generation generation_;
};

}  // namespace

Buffer Tensor::buffer(Access access) const {
  const TensorInfo before = info();
  const View memory = flat_view(*this, access);
  return BufferCore::make(std::make_shared<TensorBacking>(*this, memory.size(), before.generation), memory,
                          access == Access::read && before.constant);
}

}  // namespace tstore
