// The quantizing kernels, for elements of any floating-point type.
#pragma once

#include "buffers/codecs/codec.hpp"
#include "buffers/kernels/quantize.hpp"
#include "buffers/view/converter.hpp"
#include "mmap/base/function_ref.hpp"

namespace tstore {

/// Works in float64 for that type, and in float32 for all others. It never allocates.
class Quantizer {
 public:
  Quantizer(const ElementFormat& format, kernels::CodeType codes);

  /// The bits of precision of the type that it works in.
  [[nodiscard]] int digits() const;
  /// The kernels take grids whose exponent is within this, either way.
  [[nodiscard]] int max_exponent() const;
  [[nodiscard]] std::size_t code_bytes(std::size_t element_bytes) const {
    return element_bytes / item_size_ * code_size_;
  }

  [[nodiscard]] kernels::ValueRange survey(Bytes elements) const;
  void encode(Bytes elements, const kernels::Grid& grid, MutableBytes codes) const;
  void decode(Bytes codes, const kernels::Grid& grid, MutableBytes elements) const;

 private:
  using Visitor = FunctionRef<void(const std::byte* values, std::size_t first, std::size_t count)>;
  void for_each_tile(Bytes elements, Visitor visit) const;

  DType working_type_;
  std::size_t item_size_;
  std::size_t code_size_;
  kernels::QuantizeKernels kernels_;
  Converter widen_;
  Converter narrow_;
  /// The bits of the fill value as an element, and in the working type.
  std::uint64_t fill_ = 0;
  std::uint64_t working_fill_ = 0;
};

}  // namespace tstore
