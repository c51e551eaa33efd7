#include "tools/formats/base/cell_windows.hpp"

#include <numeric>

namespace tstore::formats {
namespace {

constexpr std::int64_t span_bytes = 16;
constexpr std::int64_t most_cells = 1 << 18;

std::int64_t value_bytes_of(const Ragged& tensor) {
  const TensorInfo info = tensor.tensor().info();
  return is_string(info.dtype) ? 1 : byte_count(inner_shape(info.shape), item_size(info.dtype));
}

void visit_halves(const Ragged& tensor, const Region& region, const Box& box,
                  FunctionRef<void(const Box&, const RaggedArray&)> visit) {
  const std::vector<std::int64_t> sizes = row_sizes(tensor, region, box);
  const std::size_t axis =
      std::ranges::find_if(box.shape, [](std::int64_t extent) { return extent > 1; }) - box.shape.begin();
  if (axis == box.shape.size() || std::reduce(sizes.begin(), sizes.end()) <= window_bytes)
    return visit(box, tensor.read(region.select(box)));
  Box half = box;
  half.shape[axis] /= 2;
  visit_halves(tensor, region, half, visit);
  half.origin[axis] += half.shape[axis];
  half.shape[axis] = box.shape[axis] - half.shape[axis];
  visit_halves(tensor, region, half, visit);
}

}  // namespace

CellSizes measure_cells(const Ragged& tensor, const Region& region) {
  CellSizes sizes{.shortest = INT64_MAX, .value_bytes = value_bytes_of(tensor)};
  region.for_each_window({}, most_cells, [&](const Box& box) {
    const View lengths = tensor.lengths(region.select(box));
    for (const std::int64_t length : lengths.span<const std::int64_t>()) {
      sizes.missing += length < 0 ? 1 : 0;
      if (length < 0) continue;
      sizes.values += length;
      sizes.shortest = std::min(sizes.shortest, length);
      sizes.longest = std::max(sizes.longest, length);
    }
  });
  sizes.shortest = std::min(sizes.shortest, sizes.longest);
  return sizes;
}

std::vector<std::int64_t> row_sizes(const Ragged& tensor, const Region& region, const Box& box) {
  const View lengths = tensor.lengths(region.select(box));
  const std::int64_t value_bytes = value_bytes_of(tensor);
  std::vector<std::int64_t> sizes(box.shape.empty() ? 1 : box.shape[0]);
  const std::int64_t per_row = lengths.size() / std::ssize(sizes);
  for (std::int64_t i = 0; const std::int64_t length : lengths.span<const std::int64_t>())
    sizes[i++ / per_row] += std::max<std::int64_t>(length, 0) * value_bytes + span_bytes;
  return sizes;
}

std::int64_t rows_that_fit(std::span<const std::int64_t> sizes) {
  std::int64_t rows = 1;
  for (std::int64_t bytes = sizes[0]; rows < std::ssize(sizes) && bytes + sizes[rows] <= window_bytes; ++rows)
    bytes += sizes[rows];
  return rows;
}

void for_each_cell_window(const Ragged& tensor, const Region& region,
                          FunctionRef<void(const Box&, const RaggedArray&)> visit) {
  region.for_each_window({.sequential = true}, most_cells,
                         [&](const Box& box) { visit_halves(tensor, region, box, visit); });
}

}  // namespace tstore::formats
