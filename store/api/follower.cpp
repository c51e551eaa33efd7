#include <tstore/streams.hpp>

#include "store/api/store_impl.hpp"
#include "store/api/tensor_handle.hpp"
#include "store/operations/elements.hpp"
#include "store/operations/ragged.hpp"

namespace tstore {
namespace {

constexpr std::uint64_t followed_batch_bytes = 16 << 20;
constexpr std::uint64_t followed_span_bytes = 1 << 20;

std::int64_t rows_in_batch(GenerationReader& reader, const Descriptor& tensor, std::int64_t first) {
  const std::uint64_t row_bytes = std::max<std::uint64_t>(tensor.nbytes() / tensor.shape[0], 1);
  const std::uint64_t limit = tensor.is_ragged() ? followed_span_bytes : followed_batch_bytes;
  const std::int64_t most =
      std::clamp<std::int64_t>(static_cast<std::int64_t>(limit / row_bytes), 1, tensor.shape[0] - first);
  const DescriptorPointer values = tensor.is_ragged() ? values_of(reader, tensor) : nullptr;
  if (!values || values->nbytes() <= followed_batch_bytes) return most;

  const auto lengths = read_lengths(reader, tensor, {Slice{first, first + most}}).to_vector<std::int64_t>();
  auto room = static_cast<std::int64_t>(followed_batch_bytes / (values->nbytes() / values->shape[0]));
  const auto past = std::ranges::find_if(
      lengths, [&](std::int64_t length) { return (room -= std::max<std::int64_t>(length, 0)) < 0; });
  return past == lengths.end() ? most
                               : std::max<std::int64_t>((past - lengths.begin()) / (std::ssize(lengths) / most), 1);
}

}  // namespace

Follower::Follower(std::shared_ptr<const TensorHandle> handle, std::int64_t start,
                   std::optional<std::chrono::nanoseconds> timeout)
    : handle_(std::move(handle)), timeout_(timeout) {
  handle_->with_reader("follow", [&](GenerationReader&, const Descriptor& tensor) {
    if (tensor.shape.size() == (tensor.is_ragged() ? 1 : 0)) fail<InvalidArgument>("it has no rows");
    position_ = start < 0 ? std::max<std::int64_t>(tensor.shape[0] + start, 0) : start;
    last_reset_ = tensor.reset;
  });
}

template <class Rows, class Read>
std::optional<Rows> Follower::next_by(const Read& read) {
  auto* store = dynamic_cast<StoreImpl*>(handle_->impl.get());
  for (const auto start = std::chrono::steady_clock::now();;) {
    std::optional<Rows> rows;
    std::int64_t end = position_;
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
      end = position_ + rows_in_batch(reader, tensor, position_);
      rows = read(reader, tensor, Selection{Slice{position_, end}});
    });
    if (rows) position_ = end;
    if (rows || is_constant || store == nullptr) return rows;
    const auto left = timeout_ ? std::optional(*timeout_ - (std::chrono::steady_clock::now() - start)) : std::nullopt;
    if ((left && left->count() <= 0) || !store->wait(seen, left)) return std::nullopt;
  }
}

std::optional<View> Follower::next() {
  handle_->check_plain();
  return next_by<View>([](GenerationReader& reader, const Descriptor& tensor, const Selection& rows) {
    return read_new(reader, tensor, rows, {});
  });
}

std::optional<RaggedArray> Follower::next_cells() {
  if (!handle_->is_ragged) fail<InvalidType>("the tensor has elements of one size; use next()");
  return next_by<RaggedArray>(read_cells);
}

}  // namespace tstore
