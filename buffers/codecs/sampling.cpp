#include "buffers/codecs/sampling.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

namespace tstore {
namespace {

constexpr std::size_t sample_size = 512;
/// Differences pay if they bring the entropy down to this share.
constexpr float differences_must_reach = 0.97F;
constexpr std::size_t long_run = 16;
constexpr std::uint64_t odd_multiplier = 0x9E3779B97F4A7C15;

/// A position in stratum `i` of `Strata` equal parts of [0, size). Its place there looks random, since an even stride
/// would see one column only of rows whose length it shares.
template <std::size_t Strata>
std::size_t scattered_position(std::size_t i, std::size_t size) {
  const std::uint64_t product = (i + 1) * odd_multiplier;
  const std::uint64_t fraction = ((product ^ (product >> 29)) * odd_multiplier) >> 48;
  return ((i << 16) + fraction) * size / (Strata << 16);
}

constexpr int fraction_bits = 16;

/// n log2 n in fixed point. Each squaring of the mantissa yields one more bit of the logarithm.
constexpr auto n_log_n = [] {
  std::array<std::int32_t, sample_size + 1> table{};
  for (std::size_t n = 1; n < table.size(); ++n) {
    std::size_t log = std::bit_width(n) - 1;
    double mantissa = static_cast<double>(n) / static_cast<double>(std::bit_floor(n));
    for (int bit = 0; bit < fraction_bits; ++bit) {
      mantissa *= mantissa;
      log = 2 * log + (mantissa >= 2 ? 1 : 0);
      if (mantissa >= 2) mantissa /= 2;
    }
    table[n] = static_cast<std::int32_t>(n * log);
  }
  return table;
}();

using Histogram = std::array<std::uint16_t, 256>;

float entropy_of(const Histogram& histogram, std::size_t total) {
  std::int32_t bits = n_log_n[total];
  std::uint16_t values_seen = 0;
  for (const std::uint16_t count : histogram) bits -= n_log_n[count];
  for (const std::uint16_t count : histogram) values_seen += count != 0 ? 1 : 0;
  // Miller and Madow's correction for the values that a small sample misses.
  const float missed = static_cast<float>(values_seen - 1) * std::numbers::log2e_v<float> / 2;
  return (static_cast<float>(bits) / (1 << fraction_bits) + missed) / static_cast<float>(total);
}

float sum_of(const PlaneEntropies& entropies) { return std::accumulate(entropies.begin(), entropies.end(), 0.0F); }

/// Judges both filters by the elements at `indices`, of which there is at least one.
template <class W>
Survey survey_at(Bytes elements, std::span<const std::uint32_t> indices) {
  using Word = typename W::Word;
  std::array<Histogram, W::size> element_counts{};
  std::array<Histogram, W::size> difference_counts{};
  for (const std::size_t index : indices) {
    const std::byte* element = elements.data() + index * W::size;
    const std::byte* previous = index == 0 ? element : element - W::size;
    for (std::size_t part = 0; part < W::size; part += sizeof(Word)) {
      const auto word = load<Word>(element + part);
      const Word difference = zigzag_difference(word, load<Word>(previous + part));
      for (std::size_t byte = 0; byte < sizeof(Word); ++byte) {
        ++element_counts[part + byte][(word >> (8 * byte)) & 0xFF];
        ++difference_counts[part + byte][(difference >> (8 * byte)) & 0xFF];
      }
    }
  }
  Survey result{};
  for (std::size_t plane = 0; plane < W::size; ++plane) {
    result.of_elements[plane] = entropy_of(element_counts[plane], indices.size());
    result.of_differences[plane] = entropy_of(difference_counts[plane], indices.size());
  }
  result.differences_pay = sum_of(result.of_differences) < differences_must_reach * sum_of(result.of_elements);
  return result;
}

template <class W>
Survey survey_words(Bytes elements) {
  const std::size_t count = elements.size() / W::size;
  std::array<std::uint32_t, sample_size> room;
  const std::span indices(room.data(), std::min(count, sample_size));
  for (std::size_t i = 0; i < indices.size(); ++i)
    indices[i] = static_cast<std::uint32_t>(count <= sample_size ? i : scattered_position<sample_size>(i, count));
  // This is often the first look at the elements, and counting would wait for each cache miss in turn.
  for (const std::size_t index : indices) __builtin_prefetch(&elements[index * W::size]);
  Survey result = survey_at<W>(elements, indices);
  if (!result.differences_pay) return result;

  // Runs flatter the differences, yet become matches under either filter. Where they prevail, only their starts count.
  const auto is_in_run = [&](std::size_t index) {
    return index == 0 || std::memcmp(&elements[index * W::size], &elements[(index - 1) * W::size], W::size) == 0;
  };
  const std::span starts(indices.begin(), std::remove_if(indices.begin(), indices.end(), is_in_run));
  if (starts.size() * long_run < indices.size())
    result.differences_pay = !starts.empty() && survey_at<W>(elements, starts).differences_pay;
  return result;
}

}  // namespace

Survey survey(DType dtype, Bytes elements) {
  Survey result{};
  visit_words(dtype, [&]<class W>(W) { result = survey_words<W>(elements); });
  return result;
}

// Remembers the phrase at every position of a few stretches, then looks up the phrase at every `stretch`th position of
// the plane. Wherever a copy of a stretch lies, one of those positions falls in it.
bool has_repeats(Bytes plane) {
  constexpr std::size_t phrase = 16;
  constexpr std::size_t stretch = 61;
  constexpr std::size_t stretches = 8;
  constexpr int slot_bits = 11;
  constexpr int hits_needed = 2;
  if (plane.size() < stretch + phrase) return false;

  const std::byte* bytes = plane.data();
  const auto slot_of = [bytes](std::size_t at) {
    const std::uint64_t folded = load<std::uint64_t>(bytes + at) + 3 * load<std::uint64_t>(bytes + at + 8);
    return (folded * odd_multiplier) >> (64 - slot_bits);
  };
  std::array<std::uint32_t, 1 << slot_bits> positions{};
  for (std::size_t i = 0; i < stretches; ++i) {
    const std::size_t start = scattered_position<stretches>(i, plane.size() - stretch - phrase + 1);
    for (std::size_t at = start; at < start + stretch; ++at) positions[slot_of(at)] = static_cast<std::uint32_t>(at);
  }
  int hits = 0;
  for (std::size_t at = 0; at + phrase <= plane.size(); at += stretch) {
    const std::size_t other = positions[slot_of(at)];
    if (std::memcmp(bytes + at, bytes + other, phrase) == 0 && other != at && ++hits == hits_needed) return true;
  }
  return false;
}

void take_excerpt(Bytes plane, MutableBytes excerpt) {
  constexpr std::size_t stretches = 4;
  const std::size_t stretch = excerpt.size() / stretches;
  for (std::size_t i = 0; i < stretches; ++i) {
    const std::size_t skipped = scattered_position<stretches>(i, plane.size() - excerpt.size());
    std::memcpy(excerpt.data() + i * stretch, plane.data() + i * stretch + skipped, stretch);
  }
}

}  // namespace tstore
