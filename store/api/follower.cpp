#include <tstore/streams.hpp>

#include "store/api/store_impl.hpp"
#include "store/api/tensor_handle.hpp"
#include "store/operations/elements.hpp"

namespace tstore {
namespace {

constexpr std::uint64_t followed_batch_bytes = 16 << 20;

}  // namespace

Follower::Follower(std::shared_ptr<const TensorHandle> handle, std::int64_t start,
                   std::optional<std::chrono::nanoseconds> timeout)
    : handle_(std::move(handle)), timeout_(timeout) {
  handle_->with_reader("follow", [&](GenerationReader&, const Descriptor& tensor) {
    if (tensor.shape.empty()) fail<InvalidArgument>("it has no rows");
    position_ = start < 0 ? std::max<std::int64_t>(tensor.shape[0] + start, 0) : start;
    last_reset_ = tensor.reset;
  });
}

std::optional<View> Follower::next() {
  auto* store = dynamic_cast<StoreImpl*>(handle_->impl.get());
  for (const auto start = std::chrono::steady_clock::now();;) {
    std::optional<View> rows;
    Generation seen = 0;
    bool is_constant = false;
    handle_->with_reader("follow", [&](GenerationReader& reader, const Descriptor& tensor) {
      rows.reset();
      seen = reader.generation();
      is_constant = tensor.constant;
      const std::int64_t length = tensor.shape[0];
      if (tensor.reset != last_reset_) fail<Conflict>("it was shrunk or restored meanwhile; follow it anew");
      reader.note_extents(tensor, all_axes);
      if (length <= position_) return;
      const auto most =
          static_cast<std::int64_t>(followed_batch_bytes / std::max<std::uint64_t>(tensor.nbytes() / length, 1));
      const Slice wanted{position_, position_ + std::min(length - position_, std::max<std::int64_t>(most, 1))};
      rows = read_new(reader, tensor, {wanted}, {});
    });
    if (rows) position_ += rows->shape()[0];
    if (rows || is_constant || store == nullptr) return rows;
    const auto left = timeout_ ? std::optional(*timeout_ - (std::chrono::steady_clock::now() - start)) : std::nullopt;
    if ((left && left->count() <= 0) || !store->wait(seen, left)) return std::nullopt;
  }
}

}  // namespace tstore
