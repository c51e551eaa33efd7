// Type conversion and byte swapping: plain loops over the rules in cast.hpp, vectorized by the compiler for each
// target, and vector code by hand for the common ways down from float32.
#include "buffers/kernels/convert.hpp"

#include <utility>

#include "buffers/kernels/route.hpp"
#include "buffers/kernels/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "buffers/kernels/convert.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tstore::kernels::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
HWY_INLINE T element(const std::byte* array, std::int64_t i) {
  T value;
  if constexpr (SmallFloating<T>) {
    value.bits = element<decltype(T::bits)>(array, i);
  } else {
    __builtin_memcpy(&value, array + i * std::int64_t{sizeof value}, sizeof value);
  }
  return value;
}

template <class T>
HWY_INLINE void set_element(std::byte* array, std::int64_t i, T value) {
  if constexpr (SmallFloating<T>) {
    set_element(array, i, value.bits);
  } else {
    __builtin_memcpy(array + i * std::int64_t{sizeof value}, &value, sizeof value);
  }
}

template <class From, class To>
HWY_NOINLINE bool convert_real(const std::byte* HWY_RESTRICT from, std::byte* HWY_RESTRICT to, std::int64_t count) {
  hwy::UnsignedFromSize<sizeof(From)> misfits = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    bool fits = true;
    set_element(to, i, cast<To>(element<From>(from, i), fits));
    misfits |= fits ? 0 : 1;
  }
  return misfits == 0;
}

template <class From>
bool convert_to_odd(const std::byte* HWY_RESTRICT from, std::byte* HWY_RESTRICT to, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) set_element(to, i, round_to_odd(element<From>(from, i)));
  return true;
}

template <class From, class To>
bool convert_complex(const std::byte* from, std::byte* to, std::int64_t count) {
  return convert_real<From, To>(from, to, 2 * count);
}

template <class Part>
bool real_to_complex(const std::byte* HWY_RESTRICT from, std::byte* HWY_RESTRICT to, std::int64_t count) {
  for (std::int64_t i = 0; i < count; ++i) {
    set_element(to, 2 * i, element<Part>(from, i));
    set_element(to, 2 * i + 1, Part{0});
  }
  return true;
}

/// To the type of its parts, or to bool.
template <class Part, class To>
bool complex_to_real(const std::byte* HWY_RESTRICT from, std::byte* HWY_RESTRICT to, std::int64_t count) {
  hwy::UnsignedFromSize<sizeof(Part)> misfits = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const bool is_real = element<Part>(from, 2 * i + 1) == 0;
    const Part real = element<Part>(from, 2 * i);
    bool fits = true;
    set_element(to, i, cast<To>(std::is_same_v<To, BoolByte> && !is_real ? Part{1} : real, fits));
    misfits |= (fits & is_real) ? 0 : 1;
  }
  return misfits == 0;
}

constexpr hn::ScalableTag<float> floats;
constexpr hn::RebindToSigned<decltype(floats)> integers;
constexpr std::int64_t lanes = hn::MaxLanes(floats);

HWY_INLINE auto load_floats(const std::byte* array, std::int64_t i) {
  return hn::BitCast(floats, hn::LoadU(integers, reinterpret_cast<const std::int32_t*>(array) + i));
}

/// Stores 32-bit lanes whose values T holds.
template <class T, class V>
HWY_INLINE void store_as(V values, std::byte* array, std::int64_t i) {
  constexpr hn::Rebind<T, decltype(floats)> narrower;
  hn::StoreU(hn::DemoteTo(narrower, values), narrower, reinterpret_cast<T*>(array) + i);
}

template <class To>
bool float_to_small_integer(const std::byte* from, std::byte* to, std::int64_t count) {
  const auto lowest = hn::Set(floats, std::numeric_limits<To>::min());
  const auto highest = hn::Set(floats, std::numeric_limits<To>::max());
  // Floats near this one are consecutive integers, and so are their bits. That is faster than Highway's conversion.
  const auto anchor = hn::Set(floats, 0x1.8p23F);
  auto fits = hn::FirstN(floats, lanes);
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto values = load_floats(from, i);
    const auto numbers = hn::IfThenElseZero(hn::Eq(values, values), values);
    const auto whole = hn::Trunc(hn::Clamp(numbers, lowest, highest));
    fits = hn::And(fits, hn::Eq(whole, values));
    store_as<To>(hn::Sub(hn::BitCast(integers, hn::Add(whole, anchor)), hn::BitCast(integers, anchor)), to, i);
  }
  return convert_real<float, To>(from + 4 * i, to + sizeof(To) * i, count - i) && hn::AllTrue(floats, fits);
}

/// To float16 or bfloat16. A vector that holds an overflow, an infinity or a NaN is left to the general rule.
template <class To>
bool float_to_half(const std::byte* from, std::byte* to, std::int64_t count) {
  constexpr bool is_float16 = std::is_same_v<To, Float16>;
  const auto first_to_overflow = hn::Set(floats, is_float16 ? 65520.0F : 0x1.ffp127F);
  bool all_fit = true;
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto values = load_floats(from, i);
    if (HWY_UNLIKELY(!hn::AllTrue(floats, hn::Lt(hn::Abs(values), first_to_overflow)))) {
      all_fit &= convert_real<float, To>(from + 4 * i, to + 2 * i, lanes);
    } else if constexpr (is_float16) {
      store_as<hwy::float16_t>(values, to, i);
    } else {
      // Highway's own conversion truncates.
      const auto bits = hn::BitCast(integers, values);
      const auto odd = hn::And(hn::ShiftRight<16>(bits), hn::Set(integers, 1));
      store_as<std::int16_t>(hn::ShiftRight<16>(hn::Add(bits, hn::Add(odd, hn::Set(integers, 0x7fff)))), to, i);
    }
  }
  return convert_real<float, To>(from + 4 * i, to + 2 * i, count - i) && all_fit;
}

template <class From>
bool half_to_float(const std::byte* from, std::byte* to, std::int64_t count) {
  constexpr hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  std::int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto values = hn::LoadU(halves, reinterpret_cast<const hwy::float16_t*>(from) + i);
    hn::StoreU(hn::PromoteTo(floats, values), floats, reinterpret_cast<float*>(to) + i);
  }
  return convert_real<From, float>(from + 2 * i, to + 4 * i, count - i);
}

// Highway emulates float16 on other targets, and gets rounding and infinities wrong there.
constexpr bool has_float16 = (HWY_TARGET & (HWY_AVX2 | HWY_AVX3 | HWY_AVX3_DL)) != 0;
constexpr bool has_vectors = lanes > 1;

template <DType From, DType To, bool ToOdd>
constexpr ConvertKernel kernel_for() {
  if constexpr (From == To) {
    return nullptr;
  } else if constexpr (ToOdd) {
    return convert_to_odd<Stored<From>>;
  } else if constexpr (is_complex(From) && is_complex(To)) {
    return convert_complex<Stored<part_of(From)>, Stored<part_of(To)>>;
  } else if constexpr (is_complex(From)) {
    return complex_to_real<Stored<part_of(From)>, Stored<To>>;
  } else if constexpr (is_complex(To)) {
    return real_to_complex<Stored<From>>;
  } else if constexpr (has_float16 && From == DType::float16) {
    return half_to_float<Stored<From>>;
  } else if constexpr ((has_float16 && To == DType::float16) || (has_vectors && To == DType::bfloat16)) {
    return float_to_half<Stored<To>>;
  } else if constexpr (has_vectors && From == DType::float32 && std::integral<Stored<To>> && sizeof(Stored<To>) < 4) {
    return float_to_small_integer<Stored<To>>;
  } else {
    return convert_real<Stored<From>, Stored<To>>;
  }
}

constexpr std::size_t type_count = all_dtypes.size();

template <std::size_t Pair, DType From = all_dtypes[Pair / type_count], DType To = all_dtypes[Pair % type_count],
          DType Next = From == To ? To : next_type(From, To)>
constexpr Hop hop_for{kernel_for<From, Next, rounds_to_odd(From, To)>(), Next};

template <std::size_t... Pairs>
constexpr std::array<Hop, sizeof...(Pairs)> hop_table(std::index_sequence<Pairs...> /*pairs*/) {
  return {hop_for<Pairs>...};
}

Hop find_hop(DType from, DType to) {
  static constexpr auto hops = hop_table(std::make_index_sequence<type_count * type_count>());
  return hops[(static_cast<std::size_t>(from) - 1) * type_count + static_cast<std::size_t>(to) - 1];
}

HWY_INLINE std::uint16_t swap_bytes(std::uint16_t word) { return __builtin_bswap16(word); }
HWY_INLINE std::uint32_t swap_bytes(std::uint32_t word) { return __builtin_bswap32(word); }
HWY_INLINE std::uint64_t swap_bytes(std::uint64_t word) { return __builtin_bswap64(word); }

template <class Word, int WordsPerElement = 1>
bool swap_words(const std::byte* HWY_RESTRICT from, std::byte* HWY_RESTRICT to, std::int64_t count) {
  for (std::int64_t i = 0; i < count * WordsPerElement; ++i) set_element(to, i, swap_bytes(element<Word>(from, i)));
  return true;
}

ConvertKernel find_byte_swap(DType dtype) {
  if (dtype == DType::complex64) return swap_words<std::uint32_t, 2>;
  switch (item_size(dtype)) {
    case 2: return swap_words<std::uint16_t>;
    case 4: return swap_words<std::uint32_t>;
    case 8: return swap_words<std::uint64_t>;
    default: return swap_words<std::uint64_t, 2>;
  }
}

}  // namespace
}  // namespace tstore::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tstore::kernels {

HWY_EXPORT(find_hop);
HWY_EXPORT(find_byte_swap);

Hop first_hop(DType from, DType to) { return HWY_DYNAMIC_DISPATCH(find_hop)(from, to); }

ConvertKernel byte_swap_kernel(DType dtype) { return HWY_DYNAMIC_DISPATCH(find_byte_swap)(dtype); }

}  // namespace tstore::kernels
#endif
