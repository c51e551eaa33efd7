#include "tools/cli/summary.hpp"

#include <fmt/core.h>

#include <cmath>

#include "mmap/base/parallel.hpp"
#include "tools/cli/values.hpp"

namespace tstore::cli {
namespace {

static_assert(std::numeric_limits<Wide>::digits >= 64 && std::numeric_limits<Wide>::max_exponent > 4096);

/// A block stays in the first-level cache over its several loops. A piece is one thread's task.
constexpr std::int64_t block_size = 2048;
constexpr std::int64_t summed_piece_size = 128 * block_size;

/// Keeps several running results, which lets the compiler use vectors without reordering any arithmetic.
template <class Real, class Term, class Combine>
Real fold(std::span<const Real> values, Real start, Term term, Combine combine) {
  std::array<Real, std::is_same_v<Real, double> ? 8 : 2> lanes;
  lanes.fill(start);
  for (; values.size() >= lanes.size(); values = values.subspan(lanes.size())) {
#pragma GCC unroll 1
    for (std::size_t i = 0; i < lanes.size(); ++i) lanes[i] = combine(lanes[i], term(values[i]));
  }
  for (const Real value : values) start = combine(start, term(value));
  for (const Real lane : lanes) start = combine(start, lane);
  return start;
}

template <class Real, class Term>
Real sum_of(std::span<const Real> values, Term term) {
  return fold(values, Real{0}, term, std::plus());
}

template <class Real>
std::pair<Real, Real> range_of(std::span<const Real> values) {
  return {fold(values, values[0], std::identity(), [](Real a, Real b) { return a < b ? a : b; }),
          fold(values, values[0], std::identity(), [](Real a, Real b) { return a > b ? a : b; })};
}

Wide round_down(Wide value, Wide unit) { return std::floor(value / unit) * unit; }

}  // namespace

bool holds_integers(DType dtype) {
  return kind_of(dtype) != DTypeKind::floating && kind_of(dtype) != DTypeKind::complex;
}

void for_each_block(const View& elements, FunctionRef<void(std::int64_t, std::span<double>)> visit) {
  const std::int64_t size = elements.size();
  const View flat = elements.reshape({size});
  const bool is_complex = kind_of(flat.dtype()) == DTypeKind::complex;
  std::vector<double> reals;
  std::vector<std::complex<double>> pairs;
  for (std::int64_t first = 0; first < size; first += block_size) {
    const View block = flat.slice(0, {first, first + block_size});
    reals.resize(block.size());
    // No value can fail these casts, and a checked one would go over them twice.
    if (is_complex) {
      pairs.resize(reals.size());
      View(pairs).assign(block, Cast::saturate);
      std::ranges::transform(pairs, reals.begin(), [](std::complex<double> value) { return std::abs(value); });
    } else {
      View(reals).assign(block, Cast::saturate);
    }
    visit(first, reals);
  }
}

void Summary::Moments::merge(const Moments& other) {
  if (count == 0) origin = other.origin;
  const Wide gap = (other.origin - origin) + (other.offset - offset);
  const Wide share = static_cast<Wide>(other.count) / static_cast<Wide>(count + other.count);
  squares += other.squares + gap * gap * share * static_cast<Wide>(count);
  offset += gap * share;
  count += other.count;
  sum += other.sum;
  magnitudes += other.magnitudes;
}

void Summary::add(const View& elements, std::uint64_t times) {
  if (times == 0) return;
  const View flat = elements.reshape({elements.size()});
  std::vector<Summary> parts((flat.size() + summed_piece_size - 1) / summed_piece_size, Summary(dtype_));
  parallel_for(parts.size(), available_threads(), [&](std::size_t i) {
    const std::int64_t start = static_cast<std::int64_t>(i) * summed_piece_size;
    const View piece = flat.slice(0, {start, start + summed_piece_size});
    for_each_block(piece,
                   [&](std::int64_t first, std::span<double> block) { parts[i].add_block(block, piece, first); });
  });
  for (Summary& part : parts) {
    part.multiply(times);
    merge(part);
  }
}

void Summary::multiply(std::uint64_t times) {
  for (std::uint64_t* count : {&nans_, &infinities_, &moments_.count}) *count *= times;
  for (Wide* total : {&moments_.sum, &moments_.magnitudes, &moments_.squares}) *total *= static_cast<Wide>(times);
  for (std::uint64_t& count : counts_) count *= times;
}

void Summary::add_block(std::span<double> values, const View& elements, std::int64_t first) {
  const bool integers = holds_integers(dtype_);
  if (!integers && std::isnan(sum_of<double>(values, [](double value) { return value * 0; }))) {
    std::size_t kept = 0;
    std::size_t nans = 0;
    for (const double value : values) {
      values[kept] = value;
      kept += std::isfinite(value) ? 1 : 0;
      nans += std::isnan(value) ? 1 : 0;
    }
    nans_ += nans;
    infinities_ += values.size() - kept - nans;
    values = values.first(kept);
    if (values.empty()) return;
  }

  // Doubles do unless they would round integers, or their squares would overflow or vanish.
  const auto [low, high] = range_of<double>(values);
  const Wide reach = std::max({-Wide{low}, Wide{high}, -minimum_, maximum_});
  if (reach == 0 || (reach > 0x1p-400 && reach < (integers ? 0x1p53 : 0x1p400))) {
    return add_finite<double>(values, low, high);
  }
  std::vector<Wide> exact(values.begin(), values.end());
  if (dtype_ == DType::int64) std::copy_n(&elements.span<const std::int64_t>()[first], exact.size(), exact.begin());
  if (dtype_ == DType::uint64) std::copy_n(&elements.span<const std::uint64_t>()[first], exact.size(), exact.begin());
  const auto [exact_low, exact_high] = range_of<Wide>(exact);
  add_finite<Wide>(exact, exact_low, exact_high);
}

template <class Real>
void Summary::add_finite(std::span<const Real> values, Real low, Real high) {
  cover(low, high);
  const auto count = static_cast<Real>(values.size());
  const Real sum = sum_of(values, std::identity());
  const Real center = std::clamp(sum / count, low, high);
  const Wide residue = sum_of(values, [=](Real value) { return value - center; });
  const Wide squares = sum_of(values, [=](Real value) { return (value - center) * (value - center); });
  moments_.merge({.count = values.size(),
                  .sum = sum,
                  .magnitudes = sum_of(values, [](Real value) { return std::abs(value); }),
                  .origin = center,
                  .offset = residue / count,
                  .squares = std::max<Wide>(squares - residue * residue / count, 0)});

  if (low == high) return add_to_histogram({{low, values.size()}});
  const auto edge = static_cast<Real>(first_edge_);
  const auto width = static_cast<Real>(bin_width_);
  const Real per_width = 1 / width;
  // Runs of equal values would otherwise wait for each other's increments.
  std::array<std::array<std::uint32_t, max_bins>, 4> tallies{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    auto bin = static_cast<std::int64_t>((values[i] - edge) * per_width);
    // The subtraction may have rounded up to an edge.
    if (edge + static_cast<Real>(bin) * width > values[i]) [[unlikely]]
      --bin;
    ++tallies[i % tallies.size()][bin];
  }
  for (const auto& tally : tallies) std::ranges::transform(counts_, tally, counts_.begin(), std::plus());
}

void Summary::merge(const Summary& other) {
  nans_ += other.nans_;
  infinities_ += other.infinities_;
  if (other.finite_count() == 0) return;
  cover(other.minimum_, other.maximum_);
  add_to_histogram(other.histogram());
  moments_.merge(other.moments_);
}

/// Widens the range to hold these values, and the bins to span it.
void Summary::cover(Wide low, Wide high) {
  if (finite_count() > 0 && low >= minimum_ && high <= maximum_) return;
  const std::vector<Bin> earlier = histogram();
  minimum_ = finite_count() > 0 ? std::min(minimum_, low) : low;
  maximum_ = finite_count() > 0 ? std::max(maximum_, high) : high;

  // No bin is so narrow that its edges would not be integers, or doubles.
  const Wide reach = std::max({-minimum_, maximum_, Wide{std::numeric_limits<double>::min()}});
  const Wide finest = holds_integers(dtype_) ? 1 : reach * std::numeric_limits<double>::epsilon();
  bin_width_ = std::ldexp(Wide{1}, std::ilogb(std::max(finest, (maximum_ - minimum_) / max_bins)));
  while (round_down(maximum_, bin_width_) - round_down(minimum_, bin_width_) >= max_bins * bin_width_) bin_width_ *= 2;
  first_edge_ = round_down(minimum_, bin_width_);
  counts_.fill(0);
  add_to_histogram(earlier);
}

void Summary::add_to_histogram(const std::vector<Bin>& bins) {
  for (const auto& [start, count] : bins) {
    counts_.at(static_cast<std::size_t>((round_down(start, bin_width_) - first_edge_) / bin_width_)) += count;
  }
}

std::vector<Summary::Bin> Summary::histogram() const {
  std::vector<Bin> bins;
  for (std::size_t i = 0; finite_count() > 0 && i < max_bins; ++i) {
    const Wide edge = first_edge_ + static_cast<Wide>(i) * bin_width_;
    if (edge <= maximum_) bins.push_back({std::max(edge, minimum_), counts_[i]});
  }
  return bins;
}

Wide Summary::mean() const {
  // The plain sum is the better one near zero, where it lets terms cancel exactly.
  const Wide centered = moments_.origin + moments_.offset;
  return std::abs(centered) > deviation() ? centered : moments_.sum / static_cast<Wide>(finite_count());
}

Wide Summary::deviation() const { return std::sqrt(moments_.squares / static_cast<Wide>(finite_count())); }

Wide Summary::mean_magnitude() const {
  if (minimum_ >= 0 || maximum_ <= 0) return std::abs(mean());
  return moments_.magnitudes / static_cast<Wide>(finite_count());
}

std::string Summary::format(Wide value, bool json) const {
  if (holds_integers(dtype_)) {
    return value < 0 ? std::to_string(static_cast<std::int64_t>(value))
                     : std::to_string(static_cast<std::uint64_t>(value));
  }
  const View element(static_cast<double>(value));
  if (json || kind_of(dtype_) == DTypeKind::complex) return format_element(element, Notation::json);
  return format_element(element.copy(dtype_), Notation::python);
}

std::string Summary::json_members() const {
  const auto bound = [&](Wide value) { return finite_count() > 0 ? format(value, true) : "null"; };
  return fmt::format(R"("count":{},"nan_count":{},"inf_count":{},"min":{},"max":{})",
                     finite_count() + nans_ + infinities_ + missing_, nans_, infinities_, bound(minimum_),
                     bound(maximum_));
}

}  // namespace tstore::cli
