#include <tstore/layout.hpp>

#include "buffers/buffer/core.hpp"
#include "buffers/kernels/cast.hpp"
#include "buffers/view/copy.hpp"
#include "mmap/mapping.hpp"

namespace tstore {
namespace {

bool can_hold_bits(DType held, DType stored) {
  const auto is_whole = [](DType dtype) {
    return kind_of(dtype) != DTypeKind::floating && kind_of(dtype) != DTypeKind::complex;
  };
  const bool is_small_float = kind_of(stored) == DTypeKind::floating && item_size(stored) < sizeof(float);
  return is_whole(held) && item_size(held) == item_size(stored) && (is_whole(stored) || is_small_float);
}

void check_range(std::int64_t offset, std::int64_t count, std::int64_t size) {
  if (offset < 0 || count < 0 || offset > size - count) {
    fail<InvalidIndex>("{} values from offset {} do not lie in an adapted buffer of {}", count, offset, size);
  }
}

View stored_run(const View& all, std::int64_t scale, std::int64_t offset, std::int64_t count) {
  check_range(offset, count, all.size() / scale);
  return all.slice(0, {offset * scale, (offset + count) * scale});
}

/// Returns whether every value fitted.
template <class From, class To>
bool convert(std::span<const From> from, std::span<To> to) {
  return kernels::first_hop(dtype_of<From>, dtype_of<To>)
      .kernel(std::as_bytes(from).data(), std::as_writable_bytes(to).data(), std::ssize(from));
}

/// The kernels clamp what overflows, where IEEE rounding gives infinity.
template <class Small>
void round_to_nearest(std::span<const float> values, std::span<Small> stored) {
  using Format = kernels::FloatLayout<Small>;
  constexpr std::int32_t first_to_overflow =
      (Format::largest << Format::dropped_bits) + Format::rebias + (1 << (Format::dropped_bits - 1));
  constexpr std::size_t piece = 4096;  // Still in the first-level cache if it needs the second pass.
  for (std::size_t done = 0; done < values.size(); done += piece) {
    const auto from = values.subspan(done, std::min(piece, values.size() - done));
    const auto to = stored.subspan(done, from.size());
    if (convert(from, to)) continue;
    for (std::size_t i = 0; i < from.size(); ++i) {
      const std::int32_t magnitude = std::bit_cast<std::int32_t>(from[i]) & std::numeric_limits<std::int32_t>::max();
      // The pattern after the largest number is infinity.
      to[i].bits += (magnitude >= first_to_overflow) & (magnitude < kernels::float32_infinity);
    }
  }
}

}  // namespace

namespace detail {

void check_layout(DType stored, std::int64_t scale, DType held, std::int64_t count) {
  if (scale < 1) fail<InvalidArgument>("the scale of a layout must be at least 1, not {}", scale);
  if (held != stored && !can_hold_bits(held, stored)) {
    fail<InvalidType>("cannot apply a layout over {} to a buffer of {}", to_string(stored), to_string(held));
  }
  if (scale % count != 0) {
    fail<InvalidArgument>("cannot apply a layout with a scale of {} to arrays of {}: it would split them", scale,
                          count);
  }
}

View packed_values(const View& source, DType dtype, std::int64_t count, Cast cast) {
  if (source.size() % count != 0) {
    fail<InvalidArgument>("cannot write {} elements as values of {} elements each", source.size(), count);
  }
  View packed = source.copy(dtype, cast);
  if (dtype == DType::boolean) normalize_bools(packed);
  return packed;
}

void normalize_bools(const View& flags) {
  for (std::byte& flag : MutableBytes(flags.mutable_data(), flags.size())) flag = std::byte{flag != std::byte{0}};
}

/// Their encoders never throw, so they write in place.
struct BuiltInLayouts {
  template <class T, class Stored>
  static Layout<T, Stored> make(typename Layout<T, Stored>::Decode decode, typename Layout<T, Stored>::Encode encode) {
    return Layout<T, Stored>(
        {.scale = 1, .decode = std::move(decode), .encode = std::move(encode), .may_throw = false});
  }
};

ScaledBuffer::ScaledBuffer(Buffer buffer, DType stored, std::int64_t scale)
    : buffer_(std::move(buffer)), scale_(scale) {
  check_layout(stored, scale, buffer_.dtype());
}

ScaledBuffer ScaledBuffer::slice(std::int64_t offset, std::int64_t length) const {
  check_range(offset, length, size());
  return {buffer_.view(offset * scale_, length * scale_), buffer_.dtype(), scale_};
}

void ScaledBuffer::read(std::int64_t offset, std::int64_t count, Bytes values,
                        const std::function<void(const std::byte*)>& decode) const {
  const View stored = stored_run(BufferCore::reading(buffer_), scale_, offset, count);
  if (count == 0) return;
  if (!share_bytes(values, extent_of(stored))) return decode(stored.data());
  decode(stored.copy().data());
}

void ScaledBuffer::write(std::int64_t offset, std::int64_t count, Bytes values, bool may_throw,
                         const std::function<void(std::byte*)>& encode) const {
  const BufferCore::Writing writing(buffer_);
  const View stored = stored_run(writing.elements(), scale_, offset, count);
  if (count == 0) return;
  if (may_throw || share_bytes(values, extent_of(stored))) {
    const View staged = stored.copy();
    encode(staged.mutable_data());
    std::memcpy(stored.mutable_data(), staged.data(), staged.nbytes());
  } else {
    encode(stored.mutable_data());
  }
  writing.mark_dirty();
}

}  // namespace detail

Layout<bool, std::uint8_t> bool_layout() {
  const auto decode = [](std::span<const std::uint8_t> stored, std::span<bool> values) {
    std::ranges::transform(stored, values.begin(), [](std::uint8_t byte) { return byte != 0; });
  };
  const auto encode = [](std::span<const bool> values, std::span<std::uint8_t> stored) {
    std::memcpy(stored.data(), values.data(), values.size());
  };
  return detail::BuiltInLayouts::make<bool, std::uint8_t>(decode, encode);
}

Layout<float, Float16> float16_layout() {
  return detail::BuiltInLayouts::make<float, Float16>(convert<Float16, float>, round_to_nearest<Float16>);
}

Layout<float, BFloat16> bfloat16_layout() {
  return detail::BuiltInLayouts::make<float, BFloat16>(convert<BFloat16, float>, round_to_nearest<BFloat16>);
}

}  // namespace tstore
