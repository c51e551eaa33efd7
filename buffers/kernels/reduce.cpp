// Plain loops over columns, vectorized by the compiler for each target. No sum is reordered or fused, so all targets
// give the same bits.
#include "buffers/kernels/reduce.hpp"

#include <algorithm>
#include <cstring>

#include <tstore/time.hpp>

#include "buffers/kernels/targets.hpp"

// Before a loop whose steps touch different memory. Without it GCC gives up on vectors after a few pointers.
#ifdef __clang__
#define TSTORE_NO_ALIASING
#else
#define TSTORE_NO_ALIASING _Pragma("GCC ivdep")
#endif

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "buffers/kernels/reduce.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tstore::kernels::HWY_NAMESPACE {
namespace {

using Count = std::int64_t;

/// So many columns' results stay in the first-level cache while the rows go by.
constexpr Count strip = 256;

template <class T>
HWY_INLINE T element(const std::byte* array, Count i) {
  T value;
  __builtin_memcpy(&value, array + i * sizeof value, sizeof value);
  return value;
}

template <class T>
HWY_INLINE T* plane(Lanes lanes, int number) {
  return reinterpret_cast<T*>(lanes.data + number * lanes.plane_stride);
}

/// Calls step(column, rows...) with each element of type T among those rows once, and the rows in order.
template <class T, class Step>
HWY_INLINE void for_each_element(const Rows& rows, const Step& step) {
  for (Count first = 0; first < rows.width; first += strip) {
    const Count end = std::min(first + strip, rows.width);
    const Count stride = rows.width * sizeof(T);
    Count r = 0;
    // Each result is then loaded and stored once for four rows.
    for (; r + 4 <= rows.count; r += 4) {
      const std::byte* row = rows.data + r * stride;
      TSTORE_NO_ALIASING
      for (Count j = first; j < end; ++j) step(j, row, row + stride, row + 2 * stride, row + 3 * stride);
    }
    for (; r < rows.count; ++r) {
      TSTORE_NO_ALIASING
      for (Count j = first; j < end; ++j) step(j, rows.data + r * stride);
    }
  }
}

/// Knuth's sum of two, which loses nothing.
HWY_INLINE void add_exactly(double& sum, double& lost, double term) {
  const double total = sum + term;
  const double taken = total - sum;
  lost += (sum - (total - taken)) + (term - taken);
  sum = total;
}

/// Floats, or the parts of complex numbers.
template <class Real, Count Parts, bool Skips>
struct Reals {
  static constexpr bool is_wide = sizeof(Real) == sizeof(double);

  static HWY_INLINE bool counts(const std::byte* row, Count j) {
    if constexpr (!Skips) return true;
    const auto value = element<Real>(row, j);
    const auto other_part = element<Real>(row, j ^ (Parts - 1));
    return !__builtin_isunordered(value, other_part);
  }

  static constexpr int sum_planes = 1 + (is_wide ? 1 : 0) + (Skips ? 1 : 0);

  static void add_sums(Lanes lanes, Rows rows) {
    auto* sums = plane<double>(lanes, 0);
    auto* lost = plane<double>(lanes, is_wide ? 1 : 0);
    auto* counted = plane<double>(lanes, sum_planes - 1);
    for_each_element<Real>({rows.data, rows.count, rows.width * Parts}, [&](Count j, auto... some_rows) {
      double sum = sums[j];
      double error = is_wide ? lost[j] : 0;
      double count = 0;
      const auto add = [&](const std::byte* row) {
        const double value = element<Real>(row, j);
        const bool is_counted = counts(row, j);
        count += is_counted ? 1 : 0;
        if constexpr (is_wide) {
          add_exactly(sum, error, is_counted ? value : 0);
        } else {
          sum += is_counted ? value : 0;
        }
      };
      (add(some_rows), ...);
      sums[j] = sum;
      if constexpr (is_wide) lost[j] = error;
      if constexpr (Skips) counted[j] += count;
    });
  }

  static void merge_sums(Lanes into, Lanes from, Count width) {
    for (int number = 0; number < sum_planes; ++number) {
      auto* ours = plane<double>(into, number);
      const auto* theirs = plane<double>(from, number);
      if (is_wide && number == 0) {
        for (Count j = 0; j < width * Parts; ++j) add_exactly(ours[j], plane<double>(into, 1)[j], theirs[j]);
      } else {
        for (Count j = 0; j < width * Parts; ++j) ours[j] += theirs[j];
      }
    }
  }

  static constexpr int moment_planes = is_wide ? 5 : 4;

  /// The formula of Chan, Golub and LeVeque. The mean's two parts keep its last digits where all values are far from 0.
  static HWY_INLINE void merge_lane(Lanes lanes, Count j, double count, double origin, double offset, double squares) {
    const double before = plane<double>(lanes, 0)[j];
    const double our_origin = plane<double>(lanes, 1)[j];
    const double base = before == 0 ? origin : our_origin;
    const double total = before + count;
    const double gap = (origin - base) + (offset - plane<double>(lanes, 2)[j]);
    const double step = gap * (count / (total < 1 ? 1 : total));
    plane<double>(lanes, 0)[j] = total;
    plane<double>(lanes, 1)[j] = base;
    plane<double>(lanes, 2)[j] += step;
    if constexpr (is_wide) {
      add_exactly(plane<double>(lanes, 3)[j], plane<double>(lanes, 4)[j], squares + gap * before * step);
    } else {
      plane<double>(lanes, 3)[j] += squares + gap * before * step;
    }
  }

  /// Two passes over a few rows of one strip: for the mean, and for the distances from it.
  static HWY_INLINE void add_moments_of(Lanes lanes, const std::byte* data, Count rows, Count stride, Count width) {
    std::array<std::array<double, strip>, 4> fields;
    for (auto& field : fields) std::fill_n(field.data(), width, 0);
    double* counted = fields[0].data();
    double* centers = fields[1].data();
    double* residues = fields[2].data();
    double* squares = fields[3].data();
    for (Count r = 0; r < rows; ++r) {
      for (Count j = 0; j < width; ++j) {
        const double value = element<Real>(data + r * stride, j);
        const bool is_counted = counts(data + r * stride, j);
        if constexpr (Skips) counted[j] += is_counted ? 1 : 0;
        centers[j] += is_counted ? value : 0;
      }
    }
    if constexpr (!Skips) std::fill_n(counted, width, static_cast<double>(rows));
    const auto share = [&](Count j) {
      return 1 / (!Skips ? static_cast<double>(rows) : counted[j] < 1 ? 1 : counted[j]);
    };
    for (Count j = 0; j < width; ++j) centers[j] *= share(j);
    for (Count r = 0; r < rows; ++r) {
      for (Count j = 0; j < width; ++j) {
        const double gap = element<Real>(data + r * stride, j) - centers[j];
        const double distance = counts(data + r * stride, j) ? gap : 0;
        residues[j] += distance;
        squares[j] += distance * distance;
      }
    }
    TSTORE_NO_ALIASING
    for (Count j = 0; j < width; ++j) {
      const double offset = residues[j] * share(j);
      const double excess = residues[j] * offset;
      const double spread = squares[j] - excess;
      // Squares that have overflowed stay infinite.
      merge_lane(lanes, j, counted[j], centers[j], offset,
                 excess == __builtin_inf() ? squares[j]
                 : spread < 0              ? 0
                                           : spread);
    }
  }

  static void add_moments(Lanes lanes, Rows rows) {
    constexpr Count batch = 64;
    const Count width = rows.width * Parts;
    const Count stride = width * sizeof(Real);
    for (Count row = 0; row < rows.count; row += batch) {
      for (Count first = 0; first < width; first += strip) {
        add_moments_of({lanes.data + first * sizeof(double), lanes.plane_stride},
                       rows.data + row * stride + first * sizeof(Real), std::min(batch, rows.count - row), stride,
                       std::min(strip, width - first));
      }
    }
  }

  static void merge_moments(Lanes into, Lanes from, Count width) {
    TSTORE_NO_ALIASING
    for (Count j = 0; j < width * Parts; ++j) {
      merge_lane(into, j, plane<double>(from, 0)[j], plane<double>(from, 1)[j], plane<double>(from, 2)[j],
                 plane<double>(from, 3)[j]);
      if constexpr (is_wide) plane<double>(into, 4)[j] += plane<double>(from, 4)[j];
    }
  }

  static FoldKernel kernel(Fold fold) {
    constexpr Count lane_bytes = Parts * sizeof(double);
    return fold == Fold::sum ? FoldKernel{sum_planes, lane_bytes, {}, add_sums, merge_sums}
                             : FoldKernel{moment_planes, lane_bytes, {}, add_moments, merge_moments};
  }
};

struct Flag {
  std::uint8_t byte;
};
struct Time {
  std::int64_t count;
};
template <class Real>
struct Pair {
  Real real;
  Real imaginary;
};

template <class T>
void add_integers(Lanes lanes, Rows rows) {
  auto* sums = plane<std::uint64_t>(lanes, 0);
  for_each_element<T>(rows, [&](Count j, auto... row) {
    if constexpr (std::is_same_v<T, Time>) {
      const auto is_time = [&](const std::byte* one) { return element<std::int64_t>(one, j) != not_a_time; };
      sums[j] += (static_cast<std::uint64_t>(is_time(row) ? element<std::int64_t>(row, j) : 0) + ...);
      plane<std::uint64_t>(lanes, 1)[j] += ((is_time(row) ? 1 : 0) + ...);
    } else {
      sums[j] += (static_cast<std::uint64_t>(element<T>(row, j)) + ...);
    }
  });
}

/// Bytes are first summed in 16 bits, of which a vector holds four times as many.
template <class T>
void add_bytes(Lanes lanes, Rows rows) {
  constexpr Count batch = 128;
  std::array<std::int16_t, strip> short_sums;
  for (Count row = 0; row < rows.count; row += batch) {
    for (Count first = 0; first < rows.width; first += strip) {
      const Count width = std::min(strip, rows.width - first);
      std::fill_n(short_sums.data(), width, 0);
      for (Count r = row; r < std::min(row + batch, rows.count); ++r) {
        const std::byte* bytes = rows.data + r * rows.width + first;
        for (Count j = 0; j < width; ++j) {
          if constexpr (std::is_same_v<T, Flag>) {
            short_sums[j] += element<std::uint8_t>(bytes, j) != 0 ? 1 : 0;
          } else {
            short_sums[j] += element<T>(bytes, j);
          }
        }
      }
      for (Count j = 0; j < width; ++j) plane<std::uint64_t>(lanes, 0)[first + j] += short_sums[j];
    }
  }
}

template <class T>
FoldKernel integer_sum() {
  constexpr int planes = std::is_same_v<T, Time> ? 2 : 1;
  const auto merge = [](Lanes into, Lanes from, Count width) {
    for (int number = 0; number < planes; ++number) {
      add_integers<std::uint64_t>({plane<std::byte>(into, number), 0}, {plane<std::byte>(from, number), 1, width});
    }
  };
  if constexpr (sizeof(T) == 1) {
    return {planes, sizeof(std::uint64_t), {}, add_bytes<T>, merge};
  } else {
    return {planes, sizeof(std::uint64_t), {}, add_integers<T>, merge};
  }
}

/// How one type's values compare. Times go as their counts, and complex numbers by their real parts first.
template <class T>
struct Order {
  using Value = T;
  using Limits = std::numeric_limits<T>;
  static constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static constexpr T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::min();
  static constexpr T nan = Limits::quiet_NaN();
  static HWY_INLINE bool is_nan(T value) { return value != value; }  // NOLINT(misc-redundant-expression)
  static HWY_INLINE bool less(T a, T b) { return a < b; }
};

template <>
struct Order<Time> : Order<std::int64_t> {
  static constexpr Value lowest = not_a_time + 1;
  static constexpr Value nan = not_a_time;
  static HWY_INLINE bool is_nan(Value count) { return count == nan; }
};

template <class Real>
struct Order<Pair<Real>> {
  using Value = Pair<Real>;
  static constexpr Value highest{Order<Real>::highest, Order<Real>::highest};
  static constexpr Value lowest{Order<Real>::lowest, Order<Real>::lowest};
  static constexpr Value nan{Order<Real>::nan, 0};
  static HWY_INLINE bool is_nan(Value value) { return __builtin_isunordered(value.real, value.imaginary); }
  static HWY_INLINE bool less(Value a, Value b) {
    return a.real < b.real || (a.real == b.real && a.imaginary < b.imaginary);
  }
};

template <class T, bool Greatest, bool Skips>
struct Extreme {
  using By = Order<T>;
  using Value = typename By::Value;

  static HWY_INLINE Value better(Value held, Value value) {
    const Value by_order = (Greatest ? By::less(held, value) : By::less(value, held)) ? value : held;
    if constexpr (Skips) return By::is_nan(held) ? value : By::is_nan(value) ? held : by_order;
    if constexpr (std::is_floating_point_v<Value>) return By::is_nan(value) ? value : by_order;
    return By::is_nan(held) ? held : By::is_nan(value) ? value : by_order;
  }

  static void add(Lanes lanes, Rows rows) {
    auto* best = plane<Value>(lanes, 0);
    for_each_element<Value>(rows, [&](Count j, auto... row) {
      Value held = best[j];
      ((held = better(held, element<Value>(row, j))), ...);
      best[j] = held;
    });
  }

  static FoldKernel kernel() {
    FoldKernel kernel{1, sizeof(Value), {}, add, [](Lanes into, Lanes from, Count width) {
                        add(into, {from.data, 1, width});
                      }};
    const Value start = Skips ? By::nan : Greatest ? By::lowest : By::highest;
    std::memcpy(kernel.start.data(), &start, sizeof start);
    return kernel;
  }
};

template <class T, bool Skips>
FoldKernel extreme(Fold fold) {
  return fold == Fold::greatest ? Extreme<T, true, Skips>::kernel() : Extreme<T, false, Skips>::kernel();
}

template <class T, class Ordered = T>
FoldKernel of_integers(Fold fold) {
  return fold == Fold::sum ? integer_sum<T>() : extreme<Ordered, false>(fold);
}

template <bool Skips>
FoldKernel with_nan(Fold fold, DType dtype) {
  const bool adds = fold == Fold::sum || fold == Fold::moments;
  switch (dtype) {
    case DType::float32: return adds ? Reals<float, 1, Skips>::kernel(fold) : extreme<float, Skips>(fold);
    case DType::float64: return adds ? Reals<double, 1, Skips>::kernel(fold) : extreme<double, Skips>(fold);
    case DType::complex64: return adds ? Reals<float, 2, Skips>::kernel(fold) : extreme<Pair<float>, Skips>(fold);
    case DType::complex128: return adds ? Reals<double, 2, Skips>::kernel(fold) : extreme<Pair<double>, Skips>(fold);
    default: return adds ? integer_sum<Time>() : extreme<Time, Skips>(fold);
  }
}

FoldKernel find_fold(Fold fold, DType dtype, bool skips_nan) {
  switch (dtype) {
    case DType::boolean: return of_integers<Flag, std::uint8_t>(fold);
    case DType::int8: return of_integers<std::int8_t>(fold);
    case DType::int16: return of_integers<std::int16_t>(fold);
    case DType::int32: return of_integers<std::int32_t>(fold);
    case DType::int64: return of_integers<std::int64_t>(fold);
    case DType::uint8: return of_integers<std::uint8_t>(fold);
    case DType::uint16: return of_integers<std::uint16_t>(fold);
    case DType::uint32: return of_integers<std::uint32_t>(fold);
    case DType::uint64: return of_integers<std::uint64_t>(fold);
    default: return skips_nan ? with_nan<true>(fold, dtype) : with_nan<false>(fold, dtype);
  }
}

}  // namespace
}  // namespace tstore::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tstore::kernels {

HWY_EXPORT(find_fold);

FoldKernel fold_kernel(Fold fold, DType dtype, bool skips_nan) {
  return HWY_DYNAMIC_DISPATCH(find_fold)(fold, dtype, skips_nan);
}

}  // namespace tstore::kernels
#endif
