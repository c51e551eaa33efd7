// The error bounds of docs/codecs.md.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string_view>

namespace tstore::test {

inline constexpr std::array lossy_codecs{"float16", "float8", "int16", "int8", "uint8"};

/// The extent of the finite values that are added, in a type where it cannot overflow.
class Spread {
 public:
  void add(double value) {
    if (!std::isfinite(value)) return;
    lowest_ = std::min<long double>(lowest_, value);
    highest_ = std::max<long double>(highest_, value);
  }
  [[nodiscard]] long double width() const { return std::max(highest_ - lowest_, 0.0L); }

 private:
  long double lowest_ = std::numeric_limits<long double>::infinity();
  long double highest_ = -std::numeric_limits<long double>::infinity();
};

/// For one encoding of `value`, in a chunk whose values spread over `width`.
inline long double error_bound(std::string_view codec, long double value, long double width) {
  if (codec == "float16") return std::max(std::abs(value) / 2048, 0x1p-25L);
  if (codec == "float8") return std::min(std::max(std::abs(value) / 16, width / 196'608), width / 12);
  return width / (codec == "int16" ? 65'531 : 251);
}

inline bool is_near(double found, double wanted, long double bound) {
  if (std::isnan(wanted)) return std::isnan(found);
  return std::isinf(wanted) ? found == wanted : std::abs(static_cast<long double>(found) - wanted) <= bound;
}

}  // namespace tstore::test
