#include "buffers/codecs/packing_plan.hpp"

#include <algorithm>
#include <numeric>

#include "buffers/kernels/bit_packing.hpp"

namespace tstore {
namespace {

/// What a byte's passing through one more tier is worth, in bits. It keeps out tiers that cost more time than they
/// save.
constexpr float tier_toll = 0.04F;
/// Tiers code a symbol of about this many bits of entropy most nearly as well as Huffman does.
constexpr float best_symbol_entropy = 2.5F;

/// Searches the widths of the tiers for one choice of plain bits.
class TierSearch {
 public:
  TierSearch(const PlaneSample& sample, PlainBits plain, std::size_t size)
      : bits_per_header_byte_(8 / static_cast<float>(size)), best_{.plain = plain} {
    rank_symbols(sample);
    if (symbol_count_ == 1) {
      best_.bits_per_byte = static_cast<float>(plain.count());
    } else {
      PackingPlan plan = best_;
      add_tiers(plan, 0, static_cast<float>(plain.count()));
    }
  }

  [[nodiscard]] const PackingPlan& best() const { return best_; }

 private:
  void rank_symbols(const PlaneSample& sample) {
    const auto mask = static_cast<std::size_t>(best_.plain.symbol_mask());
    Histogram counts{};
    for (const std::uint8_t byte : sample.seen()) counts[byte & mask] += sample.counts[byte];
    std::array<std::uint32_t, 256> ranked;
    for (std::size_t symbol = 0; symbol <= mask; symbol += std::size_t{1} << best_.plain.low) {
      ranked[symbol_count_] = counts[symbol] << 8 | symbol;
      symbol_count_ += counts[symbol] != 0 ? 1 : 0;
    }
    std::sort(ranked.begin(), ranked.begin() + symbol_count_, std::greater());

    std::size_t left = sample.size;
    for (std::size_t rank = 0; rank < std::min(symbol_count_, best_.symbols.size()); ++rank) {
      best_.symbols[rank] = static_cast<std::byte>(ranked[rank]);
      left -= ranked[rank] >> 8;
      share_from_[rank + 1] = static_cast<float>(left) / static_cast<float>(sample.size);
    }
  }

  /// `plan` has codes for the symbols before `rank`, which with the plain bits take `bits` per byte.
  void add_tiers(PackingPlan& plan, std::size_t rank, float bits) {
    const float share = share_from_[rank];
    if (plan.tiers > 0 && bits + 8 * share < best_.bits_per_byte) {
      best_.tiers = plan.tiers;
      best_.widths = plan.widths;
      best_.bits_per_byte = bits + 8 * share;
    }
    if (plan.tiers == max_tiers || share == 0) return;
    for (int width = 1; width <= max_code_width; ++width) {
      // The width, the count of escapes, the symbols, and on average half a group of padding.
      const std::size_t header = 5 + symbols_per_tier(width) + kernels::packed_size(1, width) / 2;
      const float with_tier =
          bits + share * (static_cast<float>(width) + tier_toll) + static_cast<float>(header) * bits_per_header_byte_;
      if (with_tier >= best_.bits_per_byte) break;
      plan.widths[plan.tiers++] = width;
      add_tiers(plan, rank + symbols_per_tier(width), with_tier);
      --plan.tiers;
    }
  }

  float bits_per_header_byte_;
  PackingPlan best_;
  std::size_t symbol_count_ = 0;
  /// The share of the bytes whose symbols have this rank or a later one.
  std::array<float, max_tiers * symbols_per_tier(max_code_width) + 1> share_from_{1};
};

}  // namespace

PackingPlan plan_packing(const PlaneSample& sample, std::size_t size) {
  PackingPlan best;
  const auto consider = [&](PlainBits plain) {
    if (plain.low < 0 || plain.count() > 7) return;
    const TierSearch search(sample, plain, size);
    if (search.best().bits_per_byte < best.bits_per_byte) best = search.best();
  };

  unsigned varying = 0;
  for (const std::uint8_t byte : sample.seen()) varying |= byte ^ sample.seen().front();
  const auto varying_low = static_cast<int>(std::bit_width(varying));
  if (static_cast<float>(varying_low) < sample.entropy + 1) consider({varying_low});

  // The top bit of a float's last plane is its sign, which is often a coin toss.
  const std::size_t negative = std::accumulate(sample.counts.begin() + 128, sample.counts.end(), std::size_t{0});
  const bool top_is_noise = 3 * std::min(negative, sample.size - negative) > sample.size;
  for (const bool top : {false, true}) {
    if (top && !top_is_noise) break;
    const int low = std::max(static_cast<int>(sample.entropy - (top ? 1.0F : 0.0F) - best_symbol_entropy), 0);
    consider({low, top});
    consider({low + 1, top});
  }
  return best;
}

}  // namespace tstore
