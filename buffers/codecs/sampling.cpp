#include "buffers/codecs/sampling.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>
#include <utility>

namespace tstore {
namespace {

constexpr std::size_t sample_size = 512;
/// A longer lag pays if it brings the entropy down to this share.
constexpr float lag_must_reach = 0.97F;
/// The filter is chosen again after so many blocks, or as soon as the entropy moves by so many bits.
constexpr int blocks_per_choice = 16;
constexpr float entropy_drift = 0.5F;
/// Each sample that is within so many bits of that entropy lets one more block go without, up to this many.
constexpr float steady_drift = 0.25F;
constexpr int most_unsampled_blocks = 3;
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

void summarize(PlaneSample& plane) {
  std::size_t seen = 0;
  for (std::size_t first = 0; first < plane.counts.size(); first += 4) {
    if (load<std::uint64_t>(reinterpret_cast<const std::byte*>(&plane.counts[first])) == 0) continue;
    for (std::size_t value = first; value < first + 4; ++value) {
      plane.values[seen] = static_cast<std::uint8_t>(value);
      seen += plane.counts[value] != 0 ? 1 : 0;
    }
  }
  plane.value_count = seen;
  std::int32_t bits = n_log_n[plane.size];
  for (const std::uint8_t value : plane.seen()) bits -= n_log_n[plane.counts[value]];
  // Miller and Madow's correction for the values that a small sample misses.
  const float missed = static_cast<float>(seen - 1) * std::numbers::log2e_v<float> / 2;
  plane.entropy = (static_cast<float>(bits) / (1 << fraction_bits) + missed) / static_cast<float>(plane.size);
}

template <class W>
void count_bytes(Bytes elements, std::span<const std::uint32_t> indices, const Differences& differences,
                 PlaneSample* planes) {
  using Word = typename W::Word;
  for (const std::size_t index : indices) {
    const std::byte* element = elements.data() + index * W::size;
    const std::byte* previous = element - (index == 0 ? 0 : differences.reach_at(index)) * W::size;
    for (std::size_t part = 0; part < W::size; part += sizeof(Word)) {
      auto word = load<Word>(element + part);
      if (differences.lag > 0) word = zigzag_difference(word, load<Word>(previous + part));
      for (std::size_t byte = 0; byte < sizeof(Word); ++byte) ++planes[part + byte].counts[(word >> (8 * byte)) & 0xFF];
    }
  }
}

}  // namespace

void Surveyor::survey(Bytes elements) {
  const std::size_t size = item_size(dtype_);
  const std::size_t count = elements.size() / size;
  if (std::exchange(element_count_, count) != count) {
    indices_.resize(std::min(count, sample_size));
    for (std::size_t i = 0; i < indices_.size(); ++i)
      indices_[i] = static_cast<std::uint32_t>(count <= sample_size ? i : scattered_position<sample_size>(i, count));
    blocks_until_choice_ = 0;
  }
  const bool keeps_filter = --blocks_until_choice_ > 0;
  if (keeps_filter && blocks_unsampled_++ < steady_samples_) return;
  blocks_unsampled_ = 0;
  ++sample_number_;
  // This is often the first look at the elements, and counting would wait for each cache miss in turn.
  for (const std::size_t index : indices_) __builtin_prefetch(&elements[index * size]);

  if (keeps_filter) {
    const float drift = std::abs(sample(elements, indices_, lag_) - entropy_at_choice_);
    steady_samples_ = drift <= steady_drift ? std::min(steady_samples_ + 1, most_unsampled_blocks) : 0;
    if (drift <= entropy_drift) return;
  }
  const float earlier = entropy_at_choice_;
  choose_restart(elements);
  const float unfiltered = choose_lag(elements);
  entropy_at_choice_ = sample(elements, indices_, lag_);
  if (std::abs(entropy_at_choice_ - earlier) > steady_drift) steady_samples_ = 0;
  saved_bits_ = std::max(unfiltered - entropy_at_choice_, 0.0F);
  blocks_until_choice_ = blocks_per_choice;
}

/// Unless the rows are pieces of one long signal, the start of a row is more like the start of the one before.
void Surveyor::choose_restart(Bytes elements) {
  constexpr std::size_t most_rows = 32;
  restart_ = 0;
  if (row_length_ == 0 || row_length_ % fast_row_unit != 0) return;
  std::vector<std::uint32_t> starts;
  for (std::size_t at = row_length_; at < element_count_ && starts.size() < most_rows; at += row_length_)
    starts.push_back(at);
  const auto small_bytes = [&](std::size_t lag) {
    sample(elements, starts, lag);
    int count = 0;
    for (const PlaneSample& plane : planes_) count += plane.counts[0] + plane.counts[1];
    return count;
  };
  if (!starts.empty() && small_bytes(row_length_) > small_bytes(1)) restart_ = row_length_;
}

float Surveyor::choose_lag(Bytes elements) {
  const auto best_lag = [&](std::span<const std::uint32_t> indices, float least) {
    std::size_t best = 0;
    for (const std::size_t lag : {std::size_t{1}, row_length_}) {
      if (lag <= best || lag >= element_count_) continue;
      const float entropy = sample(elements, indices, lag);
      if (entropy < lag_must_reach * least) std::tie(best, least) = std::pair(lag, entropy);
    }
    return best;
  };
  const float unfiltered = sample(elements, indices_, 0);
  lag_ = best_lag(indices_, unfiltered);
  if (lag_ == 0) return unfiltered;

  // Runs flatter the differences, yet become matches under any filter. Where they prevail, only their starts count.
  const std::size_t size = item_size(dtype_);
  std::vector<std::uint32_t> starts = indices_;
  std::erase_if(starts, [&](std::size_t index) {
    return index == 0 || std::memcmp(&elements[index * size], &elements[(index - 1) * size], size) == 0;
  });
  if (starts.size() * long_run < indices_.size())
    lag_ = starts.empty() ? 0 : best_lag(starts, sample(elements, starts, 0));
  return unfiltered;
}

float Surveyor::sample(Bytes elements, std::span<const std::uint32_t> indices, std::size_t lag) {
  for (PlaneSample& plane : planes_) {
    plane.size = indices.size();
    plane.counts = {};
  }
  visit_words(dtype_, [&]<class W>(W) {
    count_bytes<W>(elements, indices, {{}, lag, lag == 1 ? restart_ : 0}, planes_.data());
  });
  float entropy = 0;
  for (PlaneSample& plane : planes_) {
    summarize(plane);
    entropy += plane.entropy;
  }
  return entropy;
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
