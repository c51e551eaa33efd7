#include "tools/formats/zarr/filters.hpp"

#include <numeric>

namespace tstore::formats::zarr {
namespace {

void join_planes(std::size_t width, Bytes from, MutableBytes to) {
  const auto planes = static_cast<std::int64_t>(width);
  const auto count = static_cast<std::int64_t>(from.size() / width);
  View(View::Memory{.data = to.data(), .shape = {count, planes}, .writable = true})
      .assign(View(View::Memory{.data = from.data(), .shape = {planes, count}}).transpose());
}

void unpack_bits(Bytes from, MutableBytes to) {
  for (std::size_t i = 0; i < to.size(); ++i) to[i] = from[i / 8] >> (7 - i % 8) & std::byte{1};
}

View numbers_in(Bytes bytes, Encoding encoding) {
  return View(View::Memory{.data = bytes.data(),
                           .dtype = encoding.dtype,
                           .shape = {static_cast<std::int64_t>(bytes.size() / item_size(encoding.dtype))},
                           .writable = true,
                           .byte_order = encoding.swapped ? std::endian::big : std::endian::little});
}

/// Changes the numbers as T, some at a time.
template <class T>
void by_batches(const View& from, const View& to, FunctionRef<void(T&)> change) {
  constexpr std::int64_t batch = 1 << 14;
  for (std::int64_t first = 0; first < from.size(); first += batch) {
    const View numbers = from.slice(0, {first, first + batch}).copy(dtype_of<T>, Cast::saturate);
    for (T& number : numbers.span<T>()) change(number);
    to.slice(0, {first, first + batch}).assign(numbers, Cast::saturate);
  }
}

template <class T>
void add_up(const View& from, const View& to) {
  T sum = 0;
  by_batches<T>(from, to, [&](T& number) {
    if constexpr (std::floating_point<T>) {
      number = sum += number;
    } else {
      // It wraps around in the result's type.
      const int unused_bits = 64 - 8 * static_cast<int>(item_size(to.dtype()));
      const std::uint64_t top = (static_cast<std::uint64_t>(sum) + static_cast<std::uint64_t>(number)) << unused_bits;
      number = sum = kind_of(to.dtype()) == DTypeKind::signed_integer
                         ? static_cast<T>(static_cast<std::int64_t>(top) >> unused_bits)
                         : static_cast<T>(top >> unused_bits);
    }
  });
}

/// In the precision that NumPy would.
void convert_numbers(const Codec& codec, const View& from, const View& to) {
  if (codec.kind == Codec::Kind::astype) return to.assign(from, Cast::saturate);
  if (codec.kind == Codec::Kind::scale_offset && from.dtype() == DType::float32)
    return by_batches<float>(from, to, [&](float& number) {
      number = number / static_cast<float>(codec.scale) + static_cast<float>(codec.offset);
    });
  if (codec.kind == Codec::Kind::scale_offset)
    return by_batches<double>(from, to, [&](double& number) { number = number / codec.scale + codec.offset; });
  if (to.dtype() == DType::float32) return add_up<float>(from, to);
  if (to.dtype() == DType::float64) return add_up<double>(from, to);
  if (to.dtype() != DType::uint64) return add_up<std::int64_t>(from, to);
  const View as_signed = numbers_in(extent_of(to), {DType::int64, encoding_of(to).swapped});
  add_up<std::int64_t>(
      from.dtype() == DType::uint64 ? numbers_in(extent_of(from), {DType::int64, encoding_of(from).swapped}) : from,
      as_signed);
}

}  // namespace

Blob unfilter(const Codec& codec, Bytes from, std::uint64_t capacity) {
  const std::size_t width = codec.kind == Codec::Kind::shuffle ? codec.width : item_size(codec.encoded.dtype);
  if (from.size() % width != 0)
    fail<DamagedFile>("its {} bytes are not a whole number of {}-byte elements", from.size(), width);
  std::size_t size = from.size() / item_size(codec.encoded.dtype) * item_size(codec.plain.dtype);
  if (codec.kind == Codec::Kind::packbits) {
    const std::size_t padding = from.empty() ? 8 : std::to_integer<std::size_t>(from[0]);
    if (padding >= 8 || padding > 8 * (from.size() - 1)) fail<DamagedFile>("its packed bits are damaged");
    size = 8 * (from.size() - 1) - padding;
  }
  if (size > capacity) fail<TooLong>("it holds {} bytes, more than the {} expected", size, capacity);
  return Blob::make(size, [&](MutableBytes to) {
    switch (codec.kind) {
      case Codec::Kind::shuffle: join_planes(width, from, to); break;
      case Codec::Kind::packbits: unpack_bits(from.subspan(1), to); break;
      default: convert_numbers(codec, numbers_in(from, codec.encoded), numbers_in(to, codec.plain));
    }
    return size;
  });
}

}  // namespace tstore::formats::zarr
