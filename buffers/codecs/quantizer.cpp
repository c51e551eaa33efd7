#include "buffers/codecs/quantizer.hpp"

#include <algorithm>
#include <cmath>

namespace tstore {
namespace {

using kernels::CodeType;

/// Narrow elements pass through this many float32 values at a time, as their bits.
using Tile = std::array<std::uint32_t, 2048>;
constexpr std::size_t tile_size = std::tuple_size_v<Tile>;

template <class T>
std::byte* address_of(T& object) {
  return reinterpret_cast<std::byte*>(&object);
}

}  // namespace

Quantizer::Quantizer(const ElementFormat& format, CodeType codes)
    : working_type_(format.dtype == DType::float64 ? DType::float64 : DType::float32),
      item_size_(item_size(format.dtype)),
      code_size_(codes == CodeType::whole16 || codes == CodeType::float16 ? 2 : 1),
      kernels_(kernels::quantize_kernels(working_type_, codes)),
      widen_({{format.dtype}, {working_type_}}),
      narrow_({{working_type_}, {format.dtype}, Cast::saturate}) {
  std::ranges::copy(format.fill_value, address_of(fill_));
  working_fill_ = fill_;
  if (!widen_.keeps_bits()) widen_.run(address_of(fill_), address_of(working_fill_), 1);
}

int Quantizer::digits() const {
  return working_type_ == DType::float64 ? std::numeric_limits<double>::digits : std::numeric_limits<float>::digits;
}

int Quantizer::max_exponent() const { return working_type_ == DType::float64 ? 2044 : 252; }

void Quantizer::for_each_tile(Bytes elements, Visitor visit) const {
  const std::size_t total = elements.size() / item_size_;
  if (widen_.keeps_bits()) return visit(elements.data(), 0, total);
  Tile tile;
  for (std::size_t first = 0; first < total; first += tile_size) {
    const std::size_t count = std::min(tile_size, total - first);
    widen_.run(&elements[first * item_size_], address_of(tile), static_cast<std::int64_t>(count));
    visit(address_of(tile), first, count);
  }
}

kernels::ValueRange Quantizer::survey(Bytes elements) const {
  kernels::ValueRange range;
  for_each_tile(elements, [&](const std::byte* values, std::size_t, std::size_t count) {
    kernels_.survey(values, count, working_fill_, range);
  });
  return range;
}

void Quantizer::encode(Bytes elements, const kernels::Grid& grid, MutableBytes codes) const {
  for_each_tile(elements, [&](const std::byte* values, std::size_t first, std::size_t count) {
    kernels_.encode(values, codes.data() + first * code_size_, count, working_fill_, grid);
  });
}

void Quantizer::decode(Bytes codes, const kernels::Grid& grid, MutableBytes elements) const {
  const std::size_t total = elements.size() / item_size_;
  if (narrow_.keeps_bits()) return kernels_.decode(codes.data(), elements.data(), total, working_fill_, grid);
  const bool fill_is_nan = std::isnan(std::bit_cast<float>(static_cast<std::uint32_t>(working_fill_)));
  Tile tile;
  for (std::size_t first = 0; first < total; first += tile_size) {
    const std::size_t count = std::min(tile_size, total - first);
    std::byte* output = &elements[first * item_size_];
    kernels_.decode(&codes[first * code_size_], address_of(tile), count, working_fill_, grid);
    narrow_.run(address_of(tile), output, static_cast<std::int64_t>(count));
    if (!fill_is_nan) continue;
    // Conversion may change the bits of a NaN.
    for (std::size_t i = 0; i < count; ++i) {
      if (tile[i] == working_fill_) std::memcpy(output + i * item_size_, &fill_, item_size_);
    }
  }
}

}  // namespace tstore
