#include "tools/cli/plot/scales.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace tstore::cli {

Colour blend(Colour under, Colour over, double opacity) {
  for (std::size_t i = 0; i < under.size(); ++i) {
    under[i] = static_cast<std::uint8_t>(std::lround(under[i] + (over[i] - under[i]) * opacity));
  }
  return under;
}

Colour palette(double fraction) {
  // Samples of viridis, by Nathaniel Smith, Stefan van der Walt and Eric Firing (CC0).
  static constexpr std::array<Colour, 17> samples{{{68, 1, 84},
                                                   {72, 24, 106},
                                                   {71, 45, 123},
                                                   {66, 64, 134},
                                                   {59, 82, 139},
                                                   {51, 99, 141},
                                                   {44, 114, 142},
                                                   {38, 130, 142},
                                                   {33, 145, 140},
                                                   {31, 160, 136},
                                                   {40, 174, 128},
                                                   {63, 188, 115},
                                                   {94, 201, 98},
                                                   {132, 212, 75},
                                                   {173, 220, 48},
                                                   {216, 226, 25},
                                                   {253, 231, 37}}};
  const double place = fraction * (samples.size() - 1);
  const std::size_t below = std::min(static_cast<std::size_t>(place), samples.size() - 2);
  return blend(samples[below], samples[below + 1], place - static_cast<double>(below));
}

long double round_step(long double least) {
  const long double power = std::pow(10.0L, std::floor(std::log10(least)));
  for (const int factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

int longest_label(const std::vector<Tick>& ticks) {
  std::size_t longest = 0;
  for (const Tick& tick : ticks) longest = std::max(longest, tick.label.size());
  return static_cast<int>(longest);
}

double Scale::fraction(long double value) const {
  return static_cast<double>(std::clamp((value - low) / (high - low), 0.0L, 1.0L));
}

Scale::Ticks Scale::ticks(int most) const {
  const long double step = round_step(std::max((high - low) / most, integers ? 1.0L : 0.0L));
  // A bound such as 0.3 is a little off in binary, and should still get its tick.
  const long double first = std::ceil(low / step - 1e-6L);
  const int count = static_cast<int>(std::floor(high / step + 1e-6L) - first) + 1;
  const int digits = std::max(static_cast<int>(std::log10(std::max({-low, high, step}) / step)) + 2, 6);
  const auto from = [&](long double shown_first) {
    std::vector<Tick> marks;
    marks.reserve(count);
    for (int i = 0; i < count; ++i) {
      marks.push_back({fraction((first + i) * step), fmt::format("{:.{}g}", (shown_first + i) * step, digits)});
    }
    return marks;
  };
  if (auto marks = from(first); longest_label(marks) <= max_label) return {std::move(marks)};
  return {from(0), fmt::format("{:+.{}g}", first * step, digits)};
}

}  // namespace tstore::cli
