// A handle to a stored tensor of text, bytes or rows of varying length.
#pragma once

#include <tstore/ragged_array.hpp>
#include <tstore/tensor.hpp>

namespace tstore {

/// The cells of a tensor created with DType::text, DType::bytes, or `ragged` in its shape. A selection picks cells, and
/// so has none of the axes from the ragged one on. A cell that was never written is empty.
///
/// All that Tensor says of threads, generations and failures holds. Its name, shape, attributes, resize(), freeze(),
/// appender() and follow() are the Tensor's.
class Ragged {
 public:
  /// Throws InvalidType for a tensor whose elements have one size.
  explicit Ragged(Tensor tensor);

  [[nodiscard]] const Tensor& tensor() const { return tensor_; }
  /// The number of axes that index the cells.
  [[nodiscard]] std::size_t rank() const;

  /// `options` convert the values of ragged rows. Throws InvalidIndex, or Corrupt.
  [[nodiscard]] RaggedArray read(const Selection& selection = {}, const ReadOptions& options = {}) const;
  /// As int64, without reading any values. Text is measured in bytes, and a missing cell has -1.
  [[nodiscard]] View lengths(const Selection& selection = {}) const;
  /// Broadcasts `cells` to the selection. They may have any length, and what they replace is erased. It takes turns
  /// with appends. Throws InvalidArgument, naming the cell, for text that is not UTF-8 or offsets that do not fit.
  void write(const Selection& selection, const RaggedArray& cells, Cast cast = Cast::checked) const;
  /// As Tensor::append.
  std::int64_t append(const RaggedArray& cells, Cast cast = Cast::checked) const;

 private:
  Tensor tensor_;
};

}  // namespace tstore
