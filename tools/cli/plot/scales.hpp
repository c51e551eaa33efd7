// From values to places and colours.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace tstore::cli {

using Colour = std::array<std::uint8_t, 3>;

/// For NaN and infinities. The palette has nothing like it.
inline constexpr Colour missing_colour{255, 0, 170};

[[nodiscard]] Colour blend(Colour under, Colour over, double opacity);
/// From dark at 0 to light at 1.
[[nodiscard]] Colour palette(double fraction);

struct Tick {
  /// From 0 at one end of the axis to 1 at the other.
  double fraction;
  std::string label;
};

/// Values from `low` to a greater `high`, spread evenly.
struct Scale {
  long double low = 0;
  long double high = 1;
  bool integers = false;

  struct Ticks {
    std::vector<Tick> marks;
    /// Such as "+1e+15" if the labels leave out a common part, to stay within max_label.
    std::string offset;
  };
  static constexpr int max_label = 10;

  /// Clamped to [0, 1].
  [[nodiscard]] double fraction(long double value) const;
  /// The round values in the range, about `most` at most.
  [[nodiscard]] Ticks ticks(int most) const;
};

/// The least of 1, 2 or 5 times a power of ten that is not below `least`.
[[nodiscard]] long double round_step(long double least);
[[nodiscard]] int longest_label(const std::vector<Tick>& ticks);

}  // namespace tstore::cli
