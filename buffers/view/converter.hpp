// Converting packed elements to another type or byte order.
#pragma once

#include <tstore/dtype.hpp>

#include "buffers/kernels/convert.hpp"

namespace tstore {

struct Encoding {
  DType dtype;
  bool swapped = false;  ///< In the other byte order.
  bool operator==(const Encoding&) const = default;
};

/// Equal encodings copy the bits. A checked cast that fails throws InvalidArgument, leaving the output partly written.
struct Conversion {
  Encoding from;
  Encoding to;
  Cast cast = Cast::checked;
};

/// A conversion as a short chain of kernels. It never allocates, and threads may share it.
class Converter {
 public:
  explicit Converter(const Conversion& conversion);

  [[nodiscard]] std::int64_t from_size() const { return from_size_; }
  [[nodiscard]] std::int64_t to_size() const { return to_size_; }
  [[nodiscard]] bool keeps_bits() const { return step_count_ == 0; }

  /// Not for a conversion that keeps the bits.
  void run(const std::byte* from, std::byte* to, std::int64_t count) const;

 private:
  [[nodiscard]] bool run_steps(const std::byte* from, std::byte* to, std::int64_t count) const;
  [[noreturn]] void fail_on_misfit(const std::byte* from, std::int64_t count) const;

  Conversion conversion_;
  std::int64_t from_size_;
  std::int64_t to_size_;
  std::size_t step_count_ = 0;
  /// With room for a byte swap at each end. Null stands for a change of the unit of time.
  std::array<kernels::ConvertKernel, kernels::max_hops + 2> steps_{};
};

/// Whether Cast::checked accepts every value of `from`.
[[nodiscard]] bool always_fits(DType from, DType to);

}  // namespace tstore
