#include "store/schema/ragged_parts.hpp"

#include <tstore/ragged_array.hpp>

#include "buffers/codecs/codec.hpp"
#include "store/plan/chunk_shape.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

/// Shuffled reads of short cells decode a chunk of each part, so those are a quarter of the usual size. Bytes are
/// mostly whole files, and keep the usual one.
constexpr std::int64_t values_chunk_bytes = 16 << 10;
constexpr std::size_t span_weight = 64;

void check_ragged_options(const CreateOptions& options) {
  const Shape& shape = *options.shape;
  const Shape inner = inner_shape(shape);
  if (is_string(*options.dtype) && outer_shape(shape) != shape)
    fail<InvalidArgument>("{} has any length already, so shape {} can have no ragged axis", to_string(*options.dtype),
                          to_string(shape));
  if (!is_string(*options.dtype) &&
      (shape[0] == ragged || std::ranges::any_of(inner, [](std::int64_t extent) { return extent < 1; })))
    fail<InvalidArgument>("shape {} must have one ragged axis, which is not the first, and no empty axis after it",
                          to_string(shape));
  if (outer_shape(shape).size() == max_rank) fail<InvalidArgument>("text and bytes have at most {} axes", max_rank - 1);
  check_dims(options.dims, shape);
  if (options.storage == Storage::mapped)
    fail<Unsupported>("text, bytes and ragged rows cannot be mapped; use chunked storage");
  if (options.data || options.fill_value)
    fail<InvalidArgument>("text, bytes and ragged rows start empty, with no data or fill value");
  if (find_codec(options.codec)->lossy())
    fail<InvalidArgument>("text, bytes and ragged rows need a lossless codec, and {} is not", options.codec);
}

}  // namespace

std::pair<std::vector<std::string>, std::vector<std::string>> dims_of_parts(const std::vector<std::string>& dims,
                                                                            std::size_t outer_rank) {
  if (dims.empty()) return {};
  const auto split = dims.begin() + static_cast<std::ptrdiff_t>(outer_rank);
  std::vector<std::string> of_spans(dims.begin(), split);
  of_spans.emplace_back();
  return {of_spans, {split, dims.end()}};
}

RaggedParts describe_new_ragged(std::string_view name, const CreateOptions& options) {
  check_ragged_options(options);
  const DType cell_type = *options.dtype;
  const Shape outer = outer_shape(*options.shape);
  const Shape inner = inner_shape(*options.shape);
  CreateOptions spans{.shape = with_last(outer, 2),
                      .dtype = DType::int64,
                      .persistent = options.persistent,
                      .constant = options.constant};
  CreateOptions values{.shape = with_first(0, inner),
                       .dtype = is_string(cell_type) ? DType::uint8 : cell_type,
                       .codec = options.codec,
                       .persistent = options.persistent,
                       .constant = options.constant};
  check_shape(*spans.shape, *spans.dtype);
  check_shape(*values.shape, *values.dtype);
  std::tie(spans.dims, values.dims) = dims_of_parts(options.dims, outer.size());

  const std::int64_t aim = cell_type == DType::bytes ? 4 * values_chunk_bytes : values_chunk_bytes;
  std::int64_t values_per_chunk = std::max<std::int64_t>(aim / byte_count(inner, item_size(*values.dtype)), 1);
  Chunks cell_chunks = options.chunks;
  if (const auto* asked = std::get_if<Shape>(&options.chunks)) {
    const Shape given = with_whole_axes(*asked, *options.shape);
    if (given.size() != options.shape->size() || !std::equal(inner.begin(), inner.end(), given.end() - inner.size())) {
      fail<InvalidArgument>(
          "chunks {} must give a length for each axis of shape {}, and those after the ragged one whole",
          to_string(given), to_string(*options.shape));
    }
    cell_chunks = Shape(std::span(given).first(outer.size()));
    if (!is_string(cell_type)) values_per_chunk = given[outer.size()];
  }
  spans.chunks = with_last(choose_chunks(cell_chunks, outer, span_weight, ""), 2);
  values.chunks = with_first(values_per_chunk, inner);

  RaggedParts parts{describe_new(name, spans), describe_new(name, values)};
  parts.spans.cell_type = cell_type;
  parts.values.name = values_name(name);
  return parts;
}

TensorInfo ragged_info(const Descriptor& spans, const Descriptor& values) {
  TensorInfo info = spans.info();
  const TensorInfo of_values = values.info();
  info.dtype = spans.cell_type;
  info.shape = shape_of_cells(spans.shape);
  info.chunks = shape_of_cells(spans.chunks);
  info.codec = values.codec;
  info.fill_value = of_values.fill_value;
  info.stored_bytes += of_values.stored_bytes;
  if (!info.dims.empty()) info.dims.pop_back();
  if (is_string(spans.cell_type)) return info;
  for (std::size_t axis = 0; axis < values.shape.size(); ++axis) {
    info.shape.push_back(axis == 0 ? ragged : values.shape[axis]);
    info.chunks.push_back(values.chunks[axis]);
  }
  info.dims.insert(info.dims.end(), values.dims.begin(), values.dims.end());
  return info;
}

}  // namespace tstore
