// Plain loops without branches, vectorized by the compiler for each target. Every step but the one rounding is exact,
// so all targets give the same bytes.
#include "buffers/kernels/quantize.hpp"

#include "buffers/kernels/cast.hpp"
#include "buffers/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "buffers/kernels/quantize.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tstore::kernels::HWY_NAMESPACE {
namespace {

template <class T>
HWY_INLINE T element(const std::byte* array, std::size_t i) {
  T value;
  __builtin_memcpy(&value, array + i * sizeof value, sizeof value);
  return value;
}

template <class T>
HWY_INLINE void set_element(std::byte* array, std::size_t i, T value) {
  __builtin_memcpy(array + i * sizeof value, &value, sizeof value);
}

template <class Real>
using BitsOf = hwy::MakeSigned<Real>;
template <class Real>
constexpr auto magnitude_mask = std::numeric_limits<BitsOf<Real>>::max();
template <class Real>
constexpr auto infinity_bits = std::bit_cast<BitsOf<Real>>(std::numeric_limits<Real>::infinity());
template <class Real>
constexpr auto minus_infinity_bits = std::bit_cast<BitsOf<Real>>(-std::numeric_limits<Real>::infinity());
template <class Real>
constexpr auto nan_bits = std::bit_cast<BitsOf<Real>>(std::numeric_limits<Real>::quiet_NaN());

/// Turns a float's bits into an integer that sorts like it, and back. Compilers vectorize the minimum of integers only.
template <class Real>
HWY_INLINE BitsOf<Real> flip_order(BitsOf<Real> bits) {
  return bits ^ (bits < 0 ? magnitude_mask<Real> : 0);
}

template <class Bits>
HWY_INLINE Bits pick(bool condition, Bits yes, Bits no) {
  return no ^ ((yes ^ no) & -static_cast<Bits>(condition));
}

template <class Real>
void survey(const std::byte* values, std::size_t count, std::uint64_t fill, ValueRange& range) {
  using Bits = BitsOf<Real>;
  const Bits above_all = flip_order<Real>(infinity_bits<Real>);
  const Bits below_all = flip_order<Real>(minus_infinity_bits<Real>);
  Bits lowest = above_all;
  Bits highest = below_all;
  Bits not_finite = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = element<Bits>(values, i);
    const Bits counted = bits != static_cast<Bits>(fill) ? -1 : 0;
    const Bits finite = (bits & magnitude_mask<Real>) < infinity_bits<Real> ? -1 : 0;
    const Bits key = flip_order<Real>(bits);
    lowest = std::min<Bits>(lowest, above_all ^ ((key ^ above_all) & counted & finite));
    highest = std::max<Bits>(highest, below_all ^ ((key ^ below_all) & counted & finite));
    not_finite |= counted & ~finite;
  }
  range.lowest = std::min<double>(range.lowest, std::bit_cast<Real>(flip_order<Real>(lowest)));
  range.highest = std::max<double>(range.highest, std::bit_cast<Real>(flip_order<Real>(highest)));
  range.all_finite &= not_finite == 0;
}

/// Multiplies by a power of two, in two steps since the type may not hold it.
template <class Real>
struct Scale {
  explicit Scale(int exponent)
      : first(std::ldexp(Real{1}, exponent / 2)), second(std::ldexp(Real{1}, exponent - exponent / 2)) {}
  HWY_INLINE Real operator()(Real value) const { return value * first * second; }

  Real first;
  Real second;
};

/// NaN gives `lowest`.
template <class Real>
HWY_INLINE Real clamp(Real value, Real lowest, Real highest) {
  const Real raised = value > lowest ? value : lowest;
  return raised < highest ? raised : highest;
}

template <SmallFloating Code, class Real>
HWY_INLINE std::int32_t nearest_code(Real level) {
  bool ignored = true;
  if constexpr (std::is_same_v<Real, double>) {
    return narrow<Code>(round_to_odd(level), ignored).bits;
  } else {
    return narrow<Code>(level, ignored).bits;
  }
}

template <class Real, class Code>
void encode(const std::byte* HWY_RESTRICT values, std::byte* HWY_RESTRICT codes, std::size_t count, std::uint64_t fill,
            const Grid& shared_grid) {
  using Bits = BitsOf<Real>;
  const Grid grid = shared_grid;
  const Scale<Real> to_steps(-grid.exponent);
  const auto offset = static_cast<Real>(grid.offset);
  const auto lowest = static_cast<Real>(grid.lowest_level);
  const auto highest = static_cast<Real>(grid.highest_level);
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = element<Bits>(values, i);
    const auto value = std::bit_cast<Real>(bits);
    Bits code = 0;
    if constexpr (std::is_same_v<Code, Float16>) {
      code = nearest_code<Code>(value);
    } else if constexpr (SmallFloating<Code>) {
      code = nearest_code<Code>(clamp(to_steps(value) - offset, lowest, highest));
    } else {
      // Subtracting first could round twice.
      const Real level = clamp(std::nearbyint(to_steps(value)) - offset, lowest, highest);
      code = static_cast<std::int32_t>(level) ^ grid.flipped_bits;
    }
    code = pick<Bits>((bits & magnitude_mask<Real>) > infinity_bits<Real>, grid.nan_code, code);
    code = pick<Bits>(bits == infinity_bits<Real>, grid.infinity_code, code);
    code = pick<Bits>(bits == minus_infinity_bits<Real>, grid.minus_infinity_code, code);
    code = pick<Bits>(bits == static_cast<Bits>(fill), grid.fill_code, code);
    set_element(codes, i, static_cast<hwy::UnsignedFromSize<sizeof(Code)>>(code));
  }
}

template <class Real, class Code>
void decode(const std::byte* HWY_RESTRICT codes, std::byte* HWY_RESTRICT values, std::size_t count, std::uint64_t fill,
            const Grid& shared_grid) {
  using Bits = BitsOf<Real>;
  constexpr Real largest = std::numeric_limits<Real>::max();
  const Grid grid = shared_grid;
  const Scale<Real> from_steps(grid.exponent);
  const auto offset = static_cast<Real>(grid.offset);
  for (std::size_t i = 0; i < count; ++i) {
    const auto stored = element<hwy::UnsignedFromSize<sizeof(Code)>>(codes, i);
    Real value = 0;
    if constexpr (SmallFloating<Code>) {
      Code level;
      level.bits = stored;
      value = widen(level);
    } else {
      value = static_cast<Real>(stored ^ grid.flipped_bits);
    }
    auto bits = std::bit_cast<Bits>(value);
    const Bits code = stored;
    if constexpr (!std::is_same_v<Code, Float16>) {
      bits = std::bit_cast<Bits>(clamp(from_steps(offset + value), -largest, largest));
      bits = pick(code == grid.nan_code, nan_bits<Real>, bits);
      bits = pick(code == grid.infinity_code, infinity_bits<Real>, bits);
      bits = pick(code == grid.minus_infinity_code, minus_infinity_bits<Real>, bits);
    }
    set_element(values, i, pick(code == grid.fill_code, static_cast<Bits>(fill), bits));
  }
}

template <class Real, class Code>
constexpr QuantizeKernels kernels_for{survey<Real>, encode<Real, Code>, decode<Real, Code>};

template <class Real>
QuantizeKernels kernels_of(CodeType codes) {
  switch (codes) {
    case CodeType::whole8: return kernels_for<Real, std::uint8_t>;
    case CodeType::whole16: return kernels_for<Real, std::uint16_t>;
    case CodeType::float8: return kernels_for<Real, Float8E4M3FN>;
    default: return kernels_for<Real, Float16>;
  }
}

QuantizeKernels find_quantize(DType values, CodeType codes) {
  return values == DType::float64 ? kernels_of<double>(codes) : kernels_of<float>(codes);
}

}  // namespace
}  // namespace tstore::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tstore::kernels {

HWY_EXPORT(find_quantize);

QuantizeKernels quantize_kernels(DType values, CodeType codes) {
  return HWY_DYNAMIC_DISPATCH(find_quantize)(values, codes);
}

}  // namespace tstore::kernels
#endif
