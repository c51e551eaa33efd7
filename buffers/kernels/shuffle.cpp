// The byte shuffle, compiled once for each instruction set.
#include "buffers/kernels/shuffle.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "mmap/base/wire.hpp"

// The kernels keep vectors of 16 or 32 bytes in arrays, which scalable vectors forbid, and SSE4 adds nothing for them.
#define HWY_DISABLED_TARGETS \
  (HWY_AVX3 | HWY_AVX3_DL | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128 | HWY_RVV)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "buffers/kernels/shuffle.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tstore::HWY_NAMESPACE {
namespace {

/// The element from which element `index` differs.
template <class W>
const std::byte* predecessor(const std::byte* elements, std::size_t index, const Differences& differences) {
  if (index == 0) return differences.base.data();
  return elements + (index - differences.reach_at(index)) * W::size;
}

/// With no `previous`, the element stays as it is.
template <class W>
HWY_INLINE void shuffle_word_by_word(const std::byte* element, const std::byte* previous, const MutablePlanes& planes,
                                     std::size_t index) {
  using Word = typename W::Word;
  for (std::size_t part = 0; part < W::size; part += sizeof(Word)) {
    auto word = load<Word>(element + part);
    if (previous != nullptr) word = zigzag_difference(word, load<Word>(previous + part));
    for (std::size_t i = 0; i < sizeof(Word); ++i) planes[part + i][index] = static_cast<std::byte>(word >> (8 * i));
  }
}

template <class W>
HWY_INLINE void shuffle_one(const std::byte* elements, std::size_t index, const Differences& differences,
                            const MutablePlanes& planes) {
  const std::byte* previous = differences.lag > 0 ? predecessor<W>(elements, index, differences) : nullptr;
  shuffle_word_by_word<W>(elements + index * W::size, previous, planes, index);
}

template <class W>
HWY_INLINE void unshuffle_one(const Planes& planes, std::size_t index, const Differences& differences,
                              std::byte* elements) {
  using Word = typename W::Word;
  for (std::size_t part = 0; part < W::size; part += sizeof(Word)) {
    std::uint64_t word = 0;
    for (std::size_t i = 0; i < sizeof(Word); ++i)
      word |= static_cast<std::uint64_t>(planes[part + i][index]) << (8 * i);
    if (differences.lag > 0)
      word = load<Word>(predecessor<W>(elements, index, differences) + part) + ((word >> 1) ^ (0 - (word & 1)));
    store_at(elements + index * W::size + part, static_cast<Word>(word));
  }
}

#if HWY_TARGET != HWY_SCALAR

namespace hn = hwy::HWY_NAMESPACE;
using ByteTag = hn::CappedTag<std::uint8_t, 32>;
using Vector = hn::Vec<ByteTag>;
constexpr ByteTag d8;
constexpr std::size_t lanes = hn::MaxLanes(d8);

HWY_INLINE Vector load_vector(const std::byte* at) { return hn::LoadU(d8, reinterpret_cast<const std::uint8_t*>(at)); }
HWY_INLINE void store_vector(Vector vector, std::byte* at) {
  hn::StoreU(vector, d8, reinterpret_cast<std::uint8_t*>(at));
}

template <class Word>
HWY_INLINE Vector add_words(Vector a, Vector b) {
  const hn::Repartition<Word, ByteTag> d;
  return hn::BitCast(d8, hn::Add(hn::BitCast(d, a), hn::BitCast(d, b)));
}

template <class Word>
HWY_INLINE Vector zigzag_differences(Vector words, Vector previous) {
  const hn::Repartition<std::make_signed_t<Word>, ByteTag> d_signed;
  const hn::Repartition<Word, ByteTag> d;
  const Vector difference = hn::BitCast(d8, hn::Sub(hn::BitCast(d, words), hn::BitCast(d, previous)));
  const Vector sign = hn::BitCast(d8, hn::BroadcastSignBit(hn::BitCast(d_signed, difference)));
  return hn::Xor(add_words<Word>(difference, difference), sign);
}

template <class Word>
HWY_INLINE Vector undo_zigzag(Vector zigzags) {
  const hn::Repartition<Word, ByteTag> d;
  const auto words = hn::BitCast(d, zigzags);
  const auto sign = hn::Sub(hn::Zero(d), hn::And(words, hn::Set(d, 1)));
  return hn::BitCast(d8, hn::Xor(hn::ShiftRight<1>(words), sign));
}

/// The running sums of zigzag differences, started afresh in each 16 bytes.
template <class W>
HWY_INLINE Vector sum_within_halves(Vector zigzags) {
  using Word = typename W::Word;
  Vector sums = undo_zigzag<Word>(zigzags);
  if constexpr (W::size <= 1) sums = add_words<Word>(sums, hn::ShiftLeftBytes<1>(d8, sums));
  if constexpr (W::size <= 2) sums = add_words<Word>(sums, hn::ShiftLeftBytes<2>(d8, sums));
  if constexpr (W::size <= 4) sums = add_words<Word>(sums, hn::ShiftLeftBytes<4>(d8, sums));
  if constexpr (W::size <= 8) sums = add_words<Word>(sums, hn::ShiftLeftBytes<8>(d8, sums));
  return sums;
}

/// Turns zigzag differences, in the order that zip_halves leaves, into elements. `carry` holds copies of the element
/// before them, and is moved on. Working before the halves are joined needs only two slow moves between halves.
template <class W>
HWY_INLINE void sum_differences(Vector (&vectors)[W::size], Vector& carry) {
  using Word = typename W::Word;
  const Vector last_element = hn::Or(hn::And(hn::Iota(d8, 0), hn::Set(d8, 15)), hn::Set(d8, 16 - W::size));
  Vector totals = hn::Zero(d8);
  for (Vector& vector : vectors) {
    vector = add_words<Word>(sum_within_halves<W>(vector), totals);
    totals = hn::TableLookupBytes(vector, last_element);
  }
  Vector before = carry;
  if constexpr (lanes == 32) {
    before = add_words<Word>(before, hn::ConcatLowerLower(d8, totals, hn::Zero(d8)));
    totals = add_words<Word>(totals, hn::SwapAdjacentBlocks(totals));
  }
  carry = add_words<Word>(carry, totals);
  for (Vector& vector : vectors) vector = add_words<Word>(vector, before);
}

/// Moves the even bytes of all the vectors before the odd ones, `Rounds` times over.
template <std::size_t Size, int Rounds = std::countr_zero(Size)>
HWY_INLINE void unzip(Vector (&vectors)[Size]) {
  if constexpr (Rounds > 0) {
    Vector next[Size];
    for (std::size_t i = 0; i < Size / 2; ++i) {
      next[i] = hn::ConcatEven(d8, vectors[2 * i + 1], vectors[2 * i]);
      next[Size / 2 + i] = hn::ConcatOdd(d8, vectors[2 * i + 1], vectors[2 * i]);
    }
    for (std::size_t i = 0; i < Size; ++i) vectors[i] = next[i];
    unzip<Size, Rounds - 1>(vectors);
  }
}

/// Undoes unzip, but treats the low and the high 16 bytes of the vectors as separate sequences.
template <std::size_t Size, int Rounds = std::countr_zero(Size)>
HWY_INLINE void zip_halves(Vector (&vectors)[Size]) {
  if constexpr (Rounds > 0) {
    Vector next[Size];
    for (std::size_t i = 0; i < Size / 2; ++i) {
      next[2 * i] = hn::InterleaveLower(d8, vectors[i], vectors[Size / 2 + i]);
      next[2 * i + 1] = hn::InterleaveUpper(d8, vectors[i], vectors[Size / 2 + i]);
    }
    for (std::size_t i = 0; i < Size; ++i) vectors[i] = next[i];
    zip_halves<Size, Rounds - 1>(vectors);
  }
}

/// Vector `i` of the sequence that is all low halves and then all high halves.
template <std::size_t Size>
HWY_INLINE Vector join_halves(const Vector (&vectors)[Size], std::size_t i) {
  if constexpr (lanes == 16 || Size == 1) {
    return vectors[i];
  } else {
    if (i < Size / 2) return hn::ConcatLowerLower(d8, vectors[2 * i + 1], vectors[2 * i]);
    return hn::ConcatUpperUpper(d8, vectors[2 * i + 1 - Size], vectors[2 * i - Size]);
  }
}

/// Copies of one element, side by side.
template <class W>
HWY_INLINE Vector repeat_element(const std::byte* element) {
  using Word = typename W::Word;
  if constexpr (W::size == sizeof(Word))
    return hn::BitCast(d8, hn::Set(hn::Repartition<Word, ByteTag>(), load<Word>(element)));
  std::byte copies[lanes];
  for (std::size_t at = 0; at < lanes; at += W::size) std::memcpy(copies + at, element, W::size);
  return load_vector(copies);
}

/// Both of these take whole groups of `lanes` elements from `done` on, where `done` is at least `lag`, and return how
/// far they got. The planes come by value so that byte stores cannot alias them.
template <class W>
std::size_t shuffle_groups(const std::byte* elements, std::size_t done, std::size_t end, std::size_t lag,
                           const MutablePlanes planes) {
  for (; done + lanes <= end; done += lanes) {
    Vector vectors[W::size];
#pragma GCC unroll 16
    for (std::size_t i = 0; i < W::size; ++i) {
      const std::byte* at = elements + done * W::size + i * lanes;
      vectors[i] = load_vector(at);
      if (lag > 0) vectors[i] = zigzag_differences<typename W::Word>(vectors[i], load_vector(at - lag * W::size));
    }
    unzip(vectors);
    for (std::size_t i = 0; i < W::size; ++i) store_vector(vectors[i], planes[i] + done);
  }
  return done;
}

template <class W>
std::size_t unshuffle_groups(const Planes planes, std::size_t done, std::size_t end, std::size_t lag,
                             std::size_t row_length, std::byte* elements) {
  using Word = typename W::Word;
  // A vector would need its own elements.
  if (done + lanes > end || (lag > 1 && lag * W::size < lanes) || row_length % fast_row_unit != 0) return done;
  std::size_t next_row = row_length == 0 ? end : (done + row_length - 1) / row_length * row_length;
  Vector carry = lag == 1 ? repeat_element<W>(elements + (done - 1) * W::size) : hn::Zero(d8);
  for (; done + lanes <= end; done += lanes) {
    Vector vectors[W::size];
    for (std::size_t i = 0; i < W::size; ++i) vectors[i] = load_vector(planes[i] + done);
    zip_halves(vectors);
    if (done == next_row) {
      carry = repeat_element<W>(elements + (done - row_length) * W::size);
      next_row += row_length;
    }
    if (lag == 1) sum_differences<W>(vectors, carry);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < W::size; ++i) {
      std::byte* at = elements + done * W::size + i * lanes;
      Vector vector = join_halves(vectors, i);
      if (lag > 1) vector = add_words<Word>(undo_zigzag<Word>(vector), load_vector(at - lag * W::size));
      store_vector(vector, at);
    }
  }
  return done;
}

#else

template <class W>
std::size_t shuffle_groups(const std::byte*, std::size_t done, std::size_t, std::size_t, const MutablePlanes&) {
  return done;
}

template <class W>
std::size_t unshuffle_groups(const Planes&, std::size_t done, std::size_t, std::size_t, std::size_t, std::byte*) {
  return done;
}

#endif

/// Goes through the elements in order: by groups(done, end, lag), which returns how far it got, and else by one(index).
template <class Groups, class One>
HWY_INLINE void for_each_stretch(std::size_t count, std::size_t lag, const Groups& groups, const One& one) {
  // The first group goes one by one for the sake of the base, and so the others stay aligned.
  constexpr std::size_t opening = 32;
  std::size_t done = 0;
  for (; lag > 0 && done < std::min(count, opening); ++done) one(done);
  for (const auto& [end, reach] : {std::pair(std::min(count, lag), std::size_t{1}), std::pair(count, lag)}) {
    for (done = groups(done, end, reach); done < end; ++done) one(done);
  }
}

void shuffle_kernel(DType dtype, Bytes elements, const Differences& differences, const MutablePlanes& planes) {
  visit_words(dtype, [&]<class W>(W) HWY_ATTR {
    for_each_stretch(
        elements.size() / W::size, differences.lag,
        [&](std::size_t done, std::size_t end, std::size_t lag)
            HWY_ATTR { return shuffle_groups<W>(elements.data(), done, end, lag, planes); },
        [&](std::size_t index) HWY_ATTR { shuffle_one<W>(elements.data(), index, differences, planes); });
    // The groups have taken no heed of rows.
    const std::size_t row = differences.row_length;
    for (std::size_t start = row; row > 0 && start < elements.size() / W::size; start += row)
      shuffle_word_by_word<W>(&elements[start * W::size], &elements[(start - row) * W::size], planes, start);
  });
}

void unshuffle_kernel(DType dtype, const Planes& planes, const Differences& differences, MutableBytes elements) {
  visit_words(dtype, [&]<class W>(W) HWY_ATTR {
    for_each_stretch(
        elements.size() / W::size, differences.lag,
        [&](std::size_t done, std::size_t end, std::size_t lag)
            HWY_ATTR { return unshuffle_groups<W>(planes, done, end, lag, differences.row_length, elements.data()); },
        [&](std::size_t index) HWY_ATTR { unshuffle_one<W>(planes, index, differences, elements.data()); });
  });
}

}  // namespace
}  // namespace tstore::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tstore {

HWY_EXPORT(shuffle_kernel);
HWY_EXPORT(unshuffle_kernel);

void shuffle(DType dtype, Bytes elements, const Differences& differences, const MutablePlanes& planes) {
  HWY_DYNAMIC_DISPATCH(shuffle_kernel)(dtype, elements, differences, planes);
}

void unshuffle(DType dtype, const Planes& planes, const Differences& differences, MutableBytes elements) {
  HWY_DYNAMIC_DISPATCH(unshuffle_kernel)(dtype, planes, differences, elements);
}

}  // namespace tstore
#endif
