// Packing fields of bytes into bits, and short codes with an escape. docs/format-payload.md gives the layout.
#pragma once

#include <cstddef>
#include <span>

namespace tstore::kernels {

/// Values are packed this many at a time. Every kernel here may read and write up to this far past its last value.
inline constexpr std::size_t pack_group = 256;

[[nodiscard]] constexpr std::size_t groups_for(std::size_t count) { return (count + pack_group - 1) / pack_group; }
[[nodiscard]] constexpr std::size_t packed_size(std::size_t groups, int width) {
  return groups * (pack_group / 8) * width;
}

/// From 1 to 7 neighbouring bits of a byte.
struct BitField {
  int width;
  int shift = 0;
};

void pack_bits(const std::byte* values, std::size_t groups, BitField field, std::byte* packed);
void unpack_bits(const std::byte* packed, std::size_t groups, int width, std::byte* values);
/// Like unpack_bits, but sets the field's bits in values that are already there.
void add_bits(const std::byte* packed, std::size_t groups, BitField field, std::byte* values);

/// At most 15 symbols. A symbol's code is its position, and the code after the last is the escape.
using Symbols = std::span<const std::byte>;

/// Gives each value the code of the first symbol that equals its bits in `mask`. Copies those that have none to
/// `escaped`, which may be `values`, and returns their number. It takes whole groups.
std::size_t to_codes(const std::byte* values, std::size_t groups, std::byte mask, Symbols symbols, std::byte* codes,
                     std::byte* escaped);
/// Replaces each code by its symbol, or by the next of `escaped`, which has room for `count`. Returns how many of those
/// it took, for `count` rounded up to a multiple of 32.
std::size_t from_codes(std::byte* codes, std::size_t count, Symbols symbols, const std::byte* escaped);
[[nodiscard]] std::size_t count_escapes(std::span<const std::byte> codes, Symbols symbols);

}  // namespace tstore::kernels
