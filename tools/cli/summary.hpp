// Statistics of any number of elements, in one pass. A complex number counts as its magnitude, and a bool as 0 or 1.
#pragma once

#include <tstore/view.hpp>

#include "mmap/base/function_ref.hpp"

namespace tstore::cli {

/// Holds every 64-bit integer exactly, and the square of every float64.
using Wide = long double;

[[nodiscard]] bool holds_integers(DType dtype);
/// Converts the elements of a contiguous view a block at a time. `visit` gets the position of a block's first element.
void for_each_block(const View& elements, FunctionRef<void(std::int64_t, std::span<double>)> visit);

/// All but the counts are of the finite elements, and mean nothing while there is none.
class Summary {
 public:
  static constexpr std::size_t max_bins = 20;
  /// It reaches from `start` to just before the next bin's.
  struct Bin {
    Wide start;
    std::uint64_t count;
  };

  explicit Summary(DType dtype) : dtype_(dtype) {}
  /// Counts each element of a contiguous view `times` over. The view has the summary's type, or float64 if that holds
  /// the type's values. The result does not depend on the number of cores.
  void add(const View& elements, std::uint64_t times = 1);
  void add_missing(std::uint64_t count) { missing_ += count; }

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] std::uint64_t finite_count() const { return moments_.count; }
  [[nodiscard]] std::uint64_t nan_count() const { return nans_; }
  [[nodiscard]] std::uint64_t infinite_count() const { return infinities_; }
  [[nodiscard]] std::uint64_t missing_count() const { return missing_; }
  [[nodiscard]] Wide minimum() const { return minimum_; }
  [[nodiscard]] Wide maximum() const { return maximum_; }
  [[nodiscard]] Wide mean() const;
  /// The population's, as numpy.std gives.
  [[nodiscard]] Wide deviation() const;
  [[nodiscard]] Wide mean_magnitude() const;
  /// The first bin starts at the minimum, and the others at the multiples of the least power of two that needs no more
  /// than max_bins. Such bins merge exactly when the range grows, so it need not be known beforehand.
  [[nodiscard]] std::vector<Bin> histogram() const;

  /// A value in the range as text, exactly. JSON has the digits of a float64.
  [[nodiscard]] std::string format(Wide value, bool json = false) const;
  /// The counts and the range, as members of a JSON object.
  [[nodiscard]] std::string json_members() const;

 private:
  struct Moments {
    std::uint64_t count = 0;
    Wide sum = 0;
    Wide magnitudes = 0;
    /// The mean is origin + offset, which keeps its last digits when all values are far from zero.
    Wide origin = 0;
    Wide offset = 0;
    /// Of the distances from the mean.
    Wide squares = 0;

    void merge(const Moments& other);
  };

  void add_block(std::span<double> values, const View& elements, std::int64_t first);
  template <class Real>
  void add_finite(std::span<const Real> values, Real low, Real high);
  void multiply(std::uint64_t times);
  void merge(const Summary& other);
  void cover(Wide low, Wide high);
  void add_to_histogram(const std::vector<Bin>& bins);

  DType dtype_;
  std::uint64_t nans_ = 0;
  std::uint64_t infinities_ = 0;
  std::uint64_t missing_ = 0;
  Moments moments_;
  Wide minimum_ = 0;
  Wide maximum_ = 0;
  Wide bin_width_ = 1;
  /// The last multiple of the width that is not above the minimum.
  Wide first_edge_ = 0;
  std::array<std::uint64_t, max_bins> counts_{};
};

}  // namespace tstore::cli
