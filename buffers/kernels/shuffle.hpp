// Splits elements into byte planes and joins them again, taking differences on the way if asked.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include <tstore/dtype.hpp>

namespace tstore {

inline constexpr std::size_t max_planes = 16;

inline constexpr std::size_t fast_row_unit = 32;

/// Where each plane starts. Plane p holds byte p of every element.
using Planes = std::array<const std::byte*, max_planes>;
using MutablePlanes = std::array<std::byte*, max_planes>;

/// An element seen as unsigned integers: one, or two for the parts of a complex number.
template <class Unsigned, std::size_t Count>
struct Words {
  using Word = Unsigned;
  static constexpr std::size_t size = sizeof(Word) * Count;
};

/// Calls `visit` with the Words of `dtype`.
template <class Visitor>
void visit_words(DType dtype, const Visitor& visit) {
  if (dtype == DType::complex64) return visit(Words<std::uint32_t, 2>{});
  switch (item_size(dtype)) {
    case 1: return visit(Words<std::uint8_t, 1>{});
    case 2: return visit(Words<std::uint16_t, 1>{});
    case 4: return visit(Words<std::uint32_t, 1>{});
    case 8: return visit(Words<std::uint64_t, 1>{});
    default: return visit(Words<std::uint64_t, 2>{});
  }
}

/// The wrapping difference, with 0, -1, 1, -2... numbered 0, 1, 2, 3... so that small ones have zero high bytes.
template <class Word>
[[nodiscard]] constexpr Word zigzag_difference(Word word, Word previous) {
  const auto difference = static_cast<Word>(word - previous);
  return static_cast<Word>((difference << 1) ^ (Word{0} - (difference >> (sizeof(Word) * 8 - 1))));
}

/// Each word is replaced by its zigzag difference from the same word of the element `lag` before. An element that has
/// none takes the one just before it, and `base` stands before the first. With a lag of 0, nothing is replaced.
struct Differences {
  std::span<const std::byte> base;
  std::size_t lag = 0;
  /// Only with a lag of 1. If not 0, the first element of each row this long takes the first of the row before, since
  /// the end of that row lies far from it. Multiples of fast_row_unit are the fast ones.
  std::size_t row_length = 0;

  /// How far before the element at `index`, which is not 0, the one is that it differs from.
  [[nodiscard]] std::size_t reach_at(std::size_t index) const {
    if (row_length > 0 && index % row_length == 0) return row_length;
    return index < lag ? 1 : lag;
  }
};

/// Nothing need be aligned, and nothing may overlap.
void shuffle(DType dtype, std::span<const std::byte> elements, const Differences& differences,
             const MutablePlanes& planes);

/// Undoes shuffle.
void unshuffle(DType dtype, const Planes& planes, const Differences& differences, std::span<std::byte> elements);

}  // namespace tstore
