// Cheap estimates of how data would compress. They depend on the data alone, so encoding is repeatable.
#pragma once

#include <array>
#include <vector>

#include "buffers/kernels/shuffle.hpp"
#include "mmap/base/wire.hpp"

namespace tstore {

using Histogram = std::array<std::uint16_t, 256>;

/// A few hundred bytes of one plane.
struct PlaneSample {
  /// The values whose count is not 0, in order.
  [[nodiscard]] std::span<const std::uint8_t> seen() const { return {values.data(), value_count}; }

  std::size_t size;
  Histogram counts;
  std::array<std::uint8_t, 256> values;
  std::size_t value_count;
  /// In bits per byte.
  float entropy;
};

/// Samples one block of a tensor after another, and chooses the filter for each.
class Surveyor {
 public:
  /// `row_length` is a lag to try besides 1, or 0 for none.
  Surveyor(DType dtype, std::size_t row_length) : dtype_(dtype), row_length_(row_length), planes_(item_size(dtype)) {}

  /// There must be at least one element, and under 2^32.
  void survey(Bytes elements);

  /// How many elements back the differences should reach, or 0 for no differences.
  [[nodiscard]] std::size_t lag() const { return lag_; }
  /// For Differences::row_length.
  [[nodiscard]] std::size_t restart() const { return lag_ == 1 ? restart_ : 0; }
  /// The bits per element that the filter saved when it was chosen.
  [[nodiscard]] float saved_bits() const { return saved_bits_; }
  /// As that filter leaves them. While the data is steady, they may be those of a block shortly before.
  [[nodiscard]] std::span<const PlaneSample> planes() const { return planes_; }
  /// Changes whenever planes() does.
  [[nodiscard]] std::uint64_t sample_number() const { return sample_number_; }

 private:
  void choose_restart(Bytes elements);
  /// Returns the entropy with no filter.
  float choose_lag(Bytes elements);
  /// Returns the entropy.
  float sample(Bytes elements, std::span<const std::uint32_t> indices, std::size_t lag);

  DType dtype_;
  std::size_t row_length_;
  std::size_t element_count_ = 0;
  std::vector<std::uint32_t> indices_;
  std::vector<PlaneSample> planes_;
  std::size_t lag_ = 0;
  std::size_t restart_ = 0;

  float entropy_at_choice_ = 0;
  float saved_bits_ = 0;
  int blocks_until_choice_ = 0;
  std::uint64_t sample_number_ = 0;
  /// How many samples in a row have agreed with the one at the choice.
  int steady_samples_ = 0;
  int blocks_unsampled_ = 0;
};

/// Whether long stretches of the plane occur more than once, at any distance. Entropy cannot show that.
[[nodiscard]] bool has_repeats(Bytes plane);

/// Copies stretches from all over `plane` to fill `excerpt`, which is no longer than it and a multiple of 4 bytes.
void take_excerpt(Bytes plane, MutableBytes excerpt);

}  // namespace tstore
