// Bit packing, compiled once for each instruction set.
#include "buffers/kernels/bit_packing.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

#include "buffers/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "buffers/kernels/bit_packing.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tstore::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// A group is 8 rows of this many values, and each column packs into bytes of the same column.
constexpr std::size_t columns = pack_group / 8;
using ByteTag = hn::CappedTag<std::uint8_t, columns>;
using Vector = hn::Vec<ByteTag>;
constexpr ByteTag d8;
constexpr std::size_t lanes = hn::MaxLanes(d8);

template <class Tag = ByteTag>
HWY_INLINE hn::Vec<Tag> load_vector(const std::byte* at) {
  return hn::LoadU(Tag(), reinterpret_cast<const std::uint8_t*>(at));
}
template <class V>
HWY_INLINE void store_vector(V vector, std::byte* at) {
  hn::StoreU(vector, hn::DFromV<V>(), reinterpret_cast<std::uint8_t*>(at));
}
HWY_INLINE Vector repeat(std::size_t byte) { return hn::Set(d8, static_cast<std::uint8_t>(byte)); }

template <int Width, int Row = 0>
HWY_INLINE void pack_rows(const std::byte* values, int shift, Vector pending, std::byte* packed) {
  if constexpr (Row < 8) {
    constexpr int offset = Row * Width % 8;
    const Vector field =
        hn::And(hn::ShiftRightSame(load_vector(values + Row * columns), shift), repeat((1 << Width) - 1));
    pending = hn::Or(pending, hn::ShiftLeft<offset>(field));
    if constexpr (offset + Width >= 8) {
      store_vector(pending, packed + Row * Width / 8 * columns);
      pending = offset + Width == 8 ? hn::Zero(d8) : hn::ShiftRight<8 - offset>(field);
    }
    pack_rows<Width, Row + 1>(values, shift, pending, packed);
  }
}

template <int Width, bool Adds, int Row = 0>
HWY_INLINE void unpack_rows(const std::byte* packed, int shift, std::byte* values) {
  if constexpr (Row < 8) {
    constexpr int offset = Row * Width % 8;
    const std::byte* first = packed + Row * Width / 8 * columns;
    Vector field = hn::ShiftRight<offset>(load_vector(first));
    if constexpr (offset + Width > 8) field = hn::Or(field, hn::ShiftLeft<8 - offset>(load_vector(first + columns)));
    field = hn::And(field, repeat((1 << Width) - 1));
    if constexpr (Adds) field = hn::Or(hn::ShiftLeftSame(field, shift), load_vector(values + Row * columns));
    store_vector(field, values + Row * columns);
    unpack_rows<Width, Adds, Row + 1>(packed, shift, values);
  }
}

/// Calls visit(width as a constant, offset in the values, offset in the packed bytes) for each vector of each group.
template <int Width = 1, class Visit>
HWY_INLINE void for_each_vector(std::size_t groups, int width, const Visit& visit) {
  if constexpr (Width < 7) {
    if (width > Width) return for_each_vector<Width + 1>(groups, width, visit);
  }
  for (std::size_t group = 0; group < groups; ++group) {
    for (std::size_t column = 0; column < columns; column += lanes)
      visit(std::integral_constant<int, Width>(), group * pack_group + column, packed_size(group, Width) + column);
  }
}

void pack_kernel(const std::byte* values, std::size_t groups, BitField field, std::byte* packed) {
  for_each_vector(groups, field.width, [=](auto width, std::size_t value, std::size_t byte) HWY_ATTR {
    pack_rows<width>(values + value, field.shift, hn::Zero(d8), packed + byte);
  });
}

void unpack_kernel(const std::byte* packed, std::size_t groups, int width, std::byte* values) {
  for_each_vector(groups, width, [=](auto constant, std::size_t value, std::size_t byte) HWY_ATTR {
    unpack_rows<constant, false>(packed + byte, 0, values + value);
  });
}

void add_kernel(const std::byte* packed, std::size_t groups, BitField field, std::byte* values) {
  for_each_vector(groups, field.width, [=](auto width, std::size_t value, std::size_t byte) HWY_ATTR {
    unpack_rows<width, true>(packed + byte, field.shift, values + value);
  });
}

std::size_t count_kernel(std::span<const std::byte> codes, Symbols symbols) {
  std::size_t count = 0;
  std::size_t at = 0;
  for (; at + lanes <= codes.size(); at += lanes)
    count += hn::CountTrue(d8, hn::Eq(load_vector(&codes[at]), repeat(symbols.size())));
  return count + std::ranges::count(codes.subspan(at), static_cast<std::byte>(symbols.size()));
}

#if HWY_TARGET == HWY_SCALAR

std::size_t to_codes_kernel(const std::byte* values, std::size_t groups, std::byte mask, Symbols symbols,
                            std::byte* codes, std::byte* escaped) {
  std::size_t taken = 0;
  for (std::size_t at = 0; at < groups * pack_group; ++at) {
    const auto found = std::ranges::find(symbols, values[at] & mask);
    codes[at] = static_cast<std::byte>(found - symbols.begin());
    if (found == symbols.end()) escaped[taken++] = values[at];
  }
  return taken;
}

std::size_t from_codes_kernel(std::byte* codes, std::size_t count, Symbols symbols, const std::byte* escaped) {
  std::size_t taken = 0;
  for (std::size_t at = 0; at < (count + columns - 1) / columns * columns; ++at) {
    const auto code = static_cast<std::size_t>(codes[at]);
    codes[at] = code < symbols.size() ? symbols[code] : escaped[taken++];
  }
  return taken;
}

#else

using Eight = hn::Full64<std::uint8_t>;

/// For each set of 8 lanes, their numbers in order.
constexpr auto chosen_lanes = [] {
  std::array<std::array<std::byte, 8>, 256> table{};
  for (std::size_t set = 0; set < table.size(); ++set) {
    for (std::size_t lane = 0, count = 0; lane < 8; ++lane) {
      if ((set >> lane & 1) != 0) table[set][count++] = static_cast<std::byte>(lane);
    }
  }
  return table;
}();

HWY_INLINE std::uint32_t bits_of(hn::Mask<ByteTag> chosen) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(d8, chosen, reinterpret_cast<std::uint8_t*>(&bits));
  return static_cast<std::uint32_t>(bits);
}

/// `Count` is at least the number of symbols.
template <std::size_t Count>
std::size_t find_codes(const std::byte* values, std::size_t groups, std::byte mask, Symbols symbols, std::byte* codes,
                       std::byte* escaped) {
  const Vector escape = repeat(symbols.size());
  Vector wanted[Count];
  Vector savings[Count];
  for (std::size_t code = 0; code < Count; ++code) {
    const bool exists = code < symbols.size();
    wanted[code] = repeat(exists ? static_cast<std::size_t>(symbols[code]) : 0);
    savings[code] = repeat(exists ? symbols.size() - code : 0);
  }
  std::byte* next = escaped;
  for (std::size_t at = 0; at < groups * pack_group; at += lanes) {
    const Vector masked = hn::And(load_vector(values + at), repeat(static_cast<std::size_t>(mask)));
    Vector saved = hn::Zero(d8);
#pragma GCC unroll 15
    for (std::size_t code = 0; code < Count; ++code)
      saved = hn::Max(saved, hn::IfThenElseZero(hn::Eq(masked, wanted[code]), savings[code]));
    store_vector(hn::Sub(escape, saved), codes + at);

    const std::uint32_t escapes = bits_of(hn::Eq(saved, hn::Zero(d8)));
#pragma GCC unroll 4
    for (std::size_t lane = 0; lane < lanes; lane += 8) {
      const std::uint32_t set = escapes >> lane & 0xFF;
      const auto order = load_vector<Eight>(chosen_lanes[set].data());
      store_vector(hn::TableLookupBytes(load_vector<Eight>(values + at + lane), order), next);
      next += hwy::PopCount(set);
    }
  }
  return next - escaped;
}

std::size_t to_codes_kernel(const std::byte* values, std::size_t groups, std::byte mask, Symbols symbols,
                            std::byte* codes, std::byte* escaped) {
  const std::size_t count = symbols.size();
  const auto find = count <= 1   ? find_codes<1>
                    : count <= 3 ? find_codes<3>
                    : count <= 7 ? find_codes<7>
                                 : find_codes<15>;
  return find(values, groups, mask, symbols, codes, escaped);
}

/// Bytes move only within 16 lanes, so each 16 get the escaped values from their own first one on.
template <class Tag = ByteTag>
HWY_INLINE hn::Vec<Tag> load_for_escapes(const std::byte* next, std::uint32_t escapes) {
  if constexpr (lanes == 16) {
    return load_vector<Tag>(next);
  } else {
    using Half = hn::Half<Tag>;
    return hn::Combine(Tag(), load_vector<Half>(next + hwy::PopCount(escapes & 0xFFFF)), load_vector<Half>(next));
  }
}

std::size_t from_codes_kernel(std::byte* codes, std::size_t count, Symbols symbols, const std::byte* escaped) {
  alignas(16) std::array<std::byte, 16> padded{};
  std::ranges::copy(symbols, padded.begin());
  const Vector table = hn::LoadDup128(d8, reinterpret_cast<const std::uint8_t*>(padded.data()));
  const Vector escape = repeat(symbols.size());
  const std::byte* next = escaped;
  for (std::size_t at = 0; at < (count + columns - 1) / columns * columns; at += lanes) {
    const Vector found = load_vector(codes + at);
    const auto is_escape = hn::Eq(found, escape);
    const std::uint32_t escapes = bits_of(is_escape);
    // An escape is -1 here, so the running sum at the n-th is -n, whose complement is the index n - 1.
    Vector sums = hn::VecFromMask(d8, is_escape);
    sums = hn::Add(sums, hn::ShiftLeftBytes<1>(d8, sums));
    sums = hn::Add(sums, hn::ShiftLeftBytes<2>(d8, sums));
    sums = hn::Add(sums, hn::ShiftLeftBytes<4>(d8, sums));
    sums = hn::Add(sums, hn::ShiftLeftBytes<8>(d8, sums));
    const Vector spread = hn::TableLookupBytesOr0(load_for_escapes(next, escapes), hn::Not(sums));
    store_vector(hn::Or(hn::IfThenElseZero(is_escape, spread), hn::TableLookupBytes(table, found)), codes + at);
    next += hwy::PopCount(escapes);
  }
  return next - escaped;
}

#endif

}  // namespace
}  // namespace tstore::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tstore::kernels {

HWY_EXPORT(pack_kernel);
HWY_EXPORT(unpack_kernel);
HWY_EXPORT(add_kernel);
HWY_EXPORT(to_codes_kernel);
HWY_EXPORT(from_codes_kernel);
HWY_EXPORT(count_kernel);

void pack_bits(const std::byte* values, std::size_t groups, BitField field, std::byte* packed) {
  HWY_DYNAMIC_DISPATCH(pack_kernel)(values, groups, field, packed);
}

void unpack_bits(const std::byte* packed, std::size_t groups, int width, std::byte* values) {
  HWY_DYNAMIC_DISPATCH(unpack_kernel)(packed, groups, width, values);
}

void add_bits(const std::byte* packed, std::size_t groups, BitField field, std::byte* values) {
  HWY_DYNAMIC_DISPATCH(add_kernel)(packed, groups, field, values);
}

std::size_t to_codes(const std::byte* values, std::size_t groups, std::byte mask, Symbols symbols, std::byte* codes,
                     std::byte* escaped) {
  return HWY_DYNAMIC_DISPATCH(to_codes_kernel)(values, groups, mask, symbols, codes, escaped);
}

std::size_t from_codes(std::byte* codes, std::size_t count, Symbols symbols, const std::byte* escaped) {
  return HWY_DYNAMIC_DISPATCH(from_codes_kernel)(codes, count, symbols, escaped);
}

std::size_t count_escapes(std::span<const std::byte> codes, Symbols symbols) {
  return HWY_DYNAMIC_DISPATCH(count_kernel)(codes, symbols);
}

}  // namespace tstore::kernels
#endif
