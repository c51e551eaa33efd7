#include "tools/formats/transfer/appending.hpp"

namespace tstore::formats {
namespace {

Shape row_shape(const Shape& shape) { return Shape(std::span(shape).subspan(1)); }

/// Waits for the transaction's turn to append, and tells where its rows start.
std::int64_t append_nothing(const Tensor& tensor, const Shape& no_rows) {
  if (!tensor.is_ragged()) return tensor.append(View::allocate(tensor.dtype(), no_rows));
  return Ragged(tensor).append(RaggedBuilder(tensor.dtype(), inner_shape(no_rows)).finish(outer_shape(no_rows)));
}

}  // namespace

Room add_rows(const Tensor& tensor, const Member& member) {
  const Shape shape = tensor.shape();
  const Shape& added = member.shape;
  if (shape.empty()) fail<InvalidArgument>("'{}' has no axis to append along", tensor.name());
  const bool is_one_row = added == row_shape(shape);
  if (!is_one_row && (added.empty() || row_shape(added) != row_shape(shape))) {
    fail<InvalidArgument>("rows of '{}' have shape {}, but the file has shape {}; use --name to import it separately",
                          tensor.name(), to_string(row_shape(shape)), to_string(added));
  }
  Room room = extend_axis(tensor, 0, is_one_row ? 1 : added[0]);
  if (is_one_row) room.place = {room.start};
  return room;
}

Room extend_axis(const Tensor& tensor, std::size_t axis, std::int64_t length) {
  Shape shape = tensor.shape();
  const std::int64_t start = axis == 0 ? append_nothing(tensor, with_first(0, row_shape(shape))) : shape[axis];
  if (__builtin_add_overflow(start, length, &shape[axis]))
    fail<InvalidArgument>("the number of rows of '{}' would overflow 64 bits", tensor.name());
  tensor.resize(shape);
  std::vector<Index> place(axis, Slice());
  place.emplace_back(Slice{start, shape[axis]});
  return {Selection(std::move(place)), start};
}

}  // namespace tstore::formats
