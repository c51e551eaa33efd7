#include "store/plan/chunk_shape.hpp"

#include <boost/algorithm/string/predicate.hpp>

#include "mmap/base/fail.hpp"
#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

constexpr std::int64_t max_chunk_bytes = 256 << 20;
constexpr std::int64_t usual_chunk_bytes = 64 << 10;
constexpr std::int64_t largest_default_bytes = 4 << 20;
constexpr std::int64_t usual_max_chunks = 4 << 20;
constexpr std::int64_t small_item_bytes = 256 << 10;
// From this size on an item compresses well alone, and then a gather decodes nothing that it does not need.
constexpr std::int64_t lone_item_bytes = 8 << 10;
// A commit holds about 200 bytes for each chunk that it writes.
constexpr std::int64_t max_lone_items = 1 << 20;
// A short tensor gets a small chunk, but not so small that appending to it would make millions of them.
constexpr std::int64_t smallest_default_bytes = 16 << 10;
constexpr std::int64_t max_first_items = 16;

std::int64_t target_bytes(const Shape& shape, std::size_t item_size) {
  const auto per_chunk = static_cast<std::uint64_t>(byte_count(shape, item_size) / usual_max_chunks);
  return std::clamp(static_cast<std::int64_t>(std::bit_floor(per_chunk)), usual_chunk_bytes, largest_default_bytes);
}

/// One item of the first axis. An empty axis may grow, so it counts as 1.
Shape item_of(const Shape& shape) {
  Shape item = shape;
  for (std::int64_t& extent : item) extent = std::max<std::int64_t>(extent, 1);
  item[0] = 1;
  return item;
}

Shape row_chunks(const Shape& shape, std::size_t item_size) {
  Shape chunks = block_shape(item_of(shape), Shape::filled(shape.size(), 1),
                             max_chunk_bytes / static_cast<std::int64_t>(item_size));
  const std::int64_t item_bytes = byte_count(chunks, item_size);
  const auto rows_in = [&](std::int64_t bytes) {
    return static_cast<std::int64_t>(
        std::bit_floor(static_cast<std::uint64_t>(std::max<std::int64_t>(bytes / item_bytes, 1))));
  };
  if (item_bytes >= lone_item_bytes && shape[0] <= max_lone_items) return chunks;
  chunks[0] = rows_in(target_bytes(shape, item_size) * 5 / 4);
  if (shape[0] > 0) chunks[0] = std::min(chunks[0], std::max(shape[0], rows_in(smallest_default_bytes)));
  return chunks;
}

/// Doubles the shortest side, the last of equals, until the chunk is large enough or holds the whole tensor.
Shape block_chunks(const Shape& shape, std::size_t item_size, std::int64_t target) {
  Shape chunks = Shape::filled(shape.size(), 1);
  while (byte_count(chunks, item_size) * 3 / 2 <= target) {
    std::optional<std::size_t> shortest;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const bool has_room = shape[axis] == 0 || chunks[axis] < shape[axis];
      if (has_room && (!shortest || chunks[axis] <= chunks[*shortest])) shortest = axis;
    }
    if (!shortest) break;
    chunks[*shortest] *= 2;
    if (shape[*shortest] > 0) chunks[*shortest] = std::min(chunks[*shortest], shape[*shortest]);
  }
  return chunks;
}

/// Tiles of one item, so that appending an item rewrites nothing. They are evened out, since each is padded to full
/// size.
Shape step_chunks(const Shape& shape, std::size_t item_size) {
  const Shape item = item_of(shape);
  Shape chunks = block_chunks(item, item_size, std::max(target_bytes(shape, item_size), small_item_bytes));
  for (std::size_t axis = 0; axis < item.size(); ++axis)
    chunks[axis] = divide_up(item[axis], divide_up(item[axis], chunks[axis]));
  return chunks;
}

/// Whether a tensor is likely to be appended to: it has next to no items yet, or they are steps in time.
bool will_grow(const Shape& shape, std::string_view first_dim) {
  return shape[0] <= max_first_items || boost::algorithm::icontains(first_dim, "time", std::locale::classic());
}

void check_chunks(const Shape& chunks, const Shape& shape, std::size_t item_size) {
  if (chunks.size() != shape.size() || std::ranges::any_of(chunks, [](std::int64_t extent) { return extent < 1; })) {
    fail<InvalidArgument>("chunks {} must give a positive length, or -1 for all of it, for each axis of shape {}",
                          to_string(chunks), to_string(shape));
  }
  if (byte_count(chunks, item_size) > max_chunk_bytes) {
    fail<InvalidArgument>("chunks {} would hold {} bytes, and the limit is 256 MiB", to_string(chunks),
                          byte_count(chunks, item_size));
  }
}

}  // namespace

Shape with_whole_axes(Shape chunks, const Shape& shape) {
  for (std::size_t axis = 0; axis < std::min(chunks.size(), shape.size()); ++axis) {
    if (chunks[axis] != -1) continue;
    if (shape[axis] < 1)
      fail<InvalidArgument>(
          "-1 in chunks stands for a whole axis, but axis {} of shape {} has no length yet; give a number", axis,
          to_string(shape));
    chunks[axis] = shape[axis];
  }
  return chunks;
}

Shape choose_chunks(const Chunks& request, const Shape& shape, std::size_t item_size, std::string_view first_dim) {
  if (const auto* given = std::get_if<Shape>(&request)) {
    const Shape chunks = with_whole_axes(*given, shape);
    check_chunks(chunks, shape, item_size);
    return chunks;
  }
  if (shape.empty()) return {};
  const Chunking rule = std::get<Chunking>(request);
  const bool small_items = byte_count(item_of(shape), item_size) < small_item_bytes;
  if (rule == Chunking::rows || (rule == Chunking::automatic && small_items)) return row_chunks(shape, item_size);
  if (rule == Chunking::automatic && will_grow(shape, first_dim)) return step_chunks(shape, item_size);
  return block_chunks(shape, item_size, target_bytes(shape, item_size));
}

}  // namespace tstore
