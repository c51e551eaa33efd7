#include <tstore/ragged.hpp>

#include "store/api/tensor_handle.hpp"
#include "store/operations/ragged.hpp"

namespace tstore {

Ragged::Ragged(Tensor tensor) : tensor_(std::move(tensor)) {
  if (!tensor_.handle_->is_ragged)
    fail<InvalidType>("'{}' has elements of one size; use it as a Tensor", tensor_.name());
}

std::size_t Ragged::rank() const {
  std::size_t axes = 0;
  tensor_.handle_->with_reader("describe",
                               [&](GenerationReader&, const Descriptor& tensor) { axes = tensor.shape.size() - 1; });
  return axes;
}

RaggedArray Ragged::read(const Selection& selection, const ReadOptions& options) const {
  std::optional<RaggedArray> cells;
  tensor_.handle_->with_reader("read", [&](GenerationReader& reader, const Descriptor& tensor) {
    cells = read_cells(reader, tensor, selection);
    if (options.dtype && is_string(tensor.cell_type) && options.dtype != tensor.cell_type)
      fail<InvalidType>("{} does not convert to {}", to_string(tensor.cell_type), to_string(*options.dtype));
    if (options.dtype && options.dtype != tensor.cell_type)
      cells->values = cells->values.copy(options.dtype, options.cast);
  });
  return std::move(*cells);
}

View Ragged::lengths(const Selection& selection) const {
  std::optional<View> lengths;
  tensor_.handle_->with_reader("read", [&](GenerationReader& reader, const Descriptor& tensor) {
    lengths = read_lengths(reader, tensor, selection);
  });
  return std::move(*lengths);
}

void Ragged::write(const Selection& selection, const RaggedArray& cells, Cast cast) const {
  tensor_.handle_->with_draft(
      "write to", [&](Draft& draft, const Descriptor& tensor) { write_cells(draft, tensor, selection, cells, cast); });
}

std::int64_t Ragged::append(const RaggedArray& cells, Cast cast) const {
  std::int64_t first = 0;
  tensor_.handle_->with_draft(
      "append to", [&](Draft& draft, const Descriptor& tensor) { first = append_cells(draft, tensor, cells, cast); });
  return first;
}

}  // namespace tstore
