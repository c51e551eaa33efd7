// Choosing how to pack a byte plane.
#pragma once

#include "buffers/codecs/sampling.hpp"

namespace tstore {

inline constexpr std::size_t max_tiers = 4;
inline constexpr int max_code_width = 4;

[[nodiscard]] constexpr std::size_t symbols_per_tier(int width) { return (std::size_t{1} << width) - 1; }

/// The bits of each byte that are stored as they are. The others are its symbol.
struct PlainBits {
  int low = 0;
  bool top = false;

  [[nodiscard]] int count() const { return low + (top ? 1 : 0); }
  [[nodiscard]] std::byte symbol_mask() const { return static_cast<std::byte>((top ? 0x7F : 0xFF) >> low << low); }
};

struct PackingPlan {
  PlainBits plain;
  /// With none, every byte is expected to have the first symbol.
  std::size_t tiers = 0;
  std::array<int, max_tiers> widths{};
  /// The commonest first.
  std::array<std::byte, max_tiers * symbols_per_tier(max_code_width)> symbols{};
  /// What the sample predicts.
  float bits_per_byte = 8;
};

/// The smallest packing that a short search finds for a plane of `size` bytes.
[[nodiscard]] PackingPlan plan_packing(const PlaneSample& sample, std::size_t size);

}  // namespace tstore
