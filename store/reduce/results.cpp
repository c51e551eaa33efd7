#include "store/reduce/results.hpp"

#include <cmath>

#include <tstore/time.hpp>

#include "mmap/base/fail.hpp"

namespace tstore {
namespace {

template <class T>
T* plane_of(const Totals& totals, std::int64_t number) {
  return reinterpret_cast<T*>(totals.lanes.data + number * totals.lanes.plane_stride);
}

// These two leave the results in the first plane.

void finish_durations(const Totals& totals, std::int64_t outputs) {
  auto* sums = plane_of<std::int64_t>(totals, 0);
  for (std::int64_t i = 0; i < outputs; ++i) {
    const std::int64_t count = plane_of<std::int64_t>(totals, 1)[i];
    if (totals.reduction == Reduction::mean)
      sums[i] = count > 0 && sums[i] != not_a_time ? sums[i] / count : not_a_time;
    if (count < totals.count && !totals.skips_nan) sums[i] = not_a_time;
  }
}

/// Returns whether the results are complex.
bool finish_reals(const Totals& totals, std::int64_t outputs) {
  const std::int64_t parts = kind_of(totals.input) == DTypeKind::complex ? 2 : 1;
  const bool is_wide = item_size(totals.input) == parts * sizeof(double);
  const auto sum_at = [&](std::int64_t plane, std::int64_t i) {
    const double sum = plane_of<double>(totals, plane)[i];
    // Beside the largest double, what was lost can overflow though the sum does not.
    const double lost = is_wide ? plane_of<double>(totals, plane + 1)[i] : 0;
    return std::isfinite(lost) ? sum + lost : sum;
  };
  auto* results = plane_of<double>(totals, 0);
  if (totals.reduction <= Reduction::mean) {
    for (std::int64_t i = 0; i < outputs * parts; ++i) {
      const double count =
          totals.skips_nan ? plane_of<double>(totals, is_wide ? 2 : 1)[i] : static_cast<double>(totals.count);
      results[i] = totals.reduction == Reduction::sum ? sum_at(0, i) : sum_at(0, i) / count;
    }
    return parts == 2;
  }
  for (std::int64_t i = 0; i < outputs; ++i) {
    const double freedom = std::max(results[i * parts] - totals.ddof, 0.0);
    const double squares = sum_at(3, i * parts) + (parts == 2 ? sum_at(3, 2 * i + 1) : 0);
    const double variance =
        totals.skips_nan && freedom == 0 ? std::numeric_limits<double>::quiet_NaN() : squares / freedom;
    results[i] = totals.reduction == Reduction::std ? std::sqrt(variance) : variance;
  }
  return false;
}

template <class... Floats>
void round_to_one_of(DType dtype, std::span<double> values) {
  const auto round = [&]<class Float>(std::type_identity<Float>) {
    if (dtype != dtype_of<Float>) return;
    for (double& value : values) value = static_cast<float>(static_cast<Float>(value));
  };
  (round(std::type_identity<Floats>()), ...);
}

/// A result that is too large becomes infinity, as in NumPy, where a cast would saturate it.
void overflow_as(DType dtype, std::span<double> values) {
  round_to_one_of<float, Float16, BFloat16, Float8E4M3FN, Float8E5M2, Float8E8M0FNU, Float8E4M3FNUZ, Float8E5M2FNUZ>(
      dtype == DType::complex64 ? DType::float32 : dtype, values);
}

}  // namespace

DType result_type(Reduction reduction, DType elements, std::optional<DType> asked) {
  const DTypeKind kind = kind_of(elements);
  const bool adds = reduction <= Reduction::std;
  const bool spreads = reduction == Reduction::var || reduction == Reduction::std;
  if (is_string(elements) || (adds && kind == DTypeKind::datetime) || (spreads && kind == DTypeKind::timedelta))
    fail<InvalidType>("{} has no such reduction", to_string(elements));
  if (asked) {
    const bool needs_complex = kind == DTypeKind::complex && !spreads;
    const bool fits =
        kind_of(*asked) == DTypeKind::complex || (kind_of(*asked) == DTypeKind::floating && !needs_complex);
    if (!adds || !is_number(elements) || !fits)
      fail<InvalidType>("this reduction of {} cannot give {}", to_string(elements), to_string(*asked));
    return *asked;
  }
  if (!adds) return reduction >= Reduction::any ? DType::boolean : elements;
  if (kind == DTypeKind::complex && spreads) return elements == DType::complex64 ? DType::float32 : DType::float64;
  if (kind > DTypeKind::unsigned_integer) return elements;
  if (reduction != Reduction::sum) return DType::float64;
  return kind == DTypeKind::unsigned_integer ? DType::uint64 : DType::int64;
}

void write_results(const Totals& totals, const View& into) {
  const auto lanes_as = [&](DType dtype) {
    return View(View::Memory{.data = totals.lanes.data, .dtype = dtype, .shape = into.shape()});
  };
  if (totals.reduction >= Reduction::min)
    return into.assign(lanes_as(totals.input == DType::boolean ? DType::uint8 : totals.input), Cast::saturate);
  if (is_time(totals.input)) finish_durations(totals, into.size());
  if (is_time(totals.input) || kind_of(totals.input) <= DTypeKind::unsigned_integer)
    return into.assign(lanes_as(into.dtype()));
  const bool has_pairs = finish_reals(totals, into.size());
  overflow_as(into.dtype(), {plane_of<double>(totals, 0), static_cast<std::size_t>(into.size() * (has_pairs ? 2 : 1))});
  into.assign(lanes_as(has_pairs ? DType::complex128 : DType::float64), Cast::saturate);
}

}  // namespace tstore
