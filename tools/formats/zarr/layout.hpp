// How an array's elements lie in its files. Transpositions are folded into strides, so all is in the array's own axes.
#pragma once

#include "tools/formats/zarr/codecs.hpp"

namespace tstore::formats::zarr {

/// A table of numbers that is decoded whole: a chunk's elements, or a shard's index.
struct Table {
  /// Once decoded.
  std::uint64_t bytes = 0;
  Shape strides;
  std::endian byte_order = std::endian::little;
  Codecs codecs;
};

/// One level of sharding. A shard's pieces are the next level's shards, or chunks.
struct Sharding {
  Shape shape;
  /// For each piece, an offset and, `size_stride` bytes after it, a size.
  Table index;
  std::int64_t size_stride = 0;
  bool index_leads = false;
  /// Applied to the shard as a whole, which must then be read whole.
  Codecs codecs;
};

struct Layout {
  /// Outermost first. A file holds one piece of level 0, and the level after the last of these is that of the chunks.
  std::vector<Sharding> shards;
  Shape chunk_shape;
  Table chunk;
  /// Whether a chunk has each item after its length, and the size of the values that those consist of.
  bool varies = false;
  std::size_t value_bytes = 1;
  /// Whether a file's key starts with "c".
  bool has_key_prefix = false;
  /// Absent if the metadata does not say, as that of version 2 need not.
  std::optional<char> separator;

  [[nodiscard]] const Shape& piece_shape(std::size_t level) const {
    return level < shards.size() ? shards[level].shape : chunk_shape;
  }
  /// The shape of what must be decoded at once.
  [[nodiscard]] const Shape& block() const {
    const auto whole = std::ranges::find_if(shards, [](const Sharding& shard) { return !shard.codecs.empty(); });
    return piece_shape(whole - shards.begin());
  }
};

/// The cells of a regular grid that meet a box, in C order.
class Cells {
 public:
  /// The box is not empty.
  Cells(const Box& box, const Shape& cell) : cell_(cell) {
    for (std::size_t axis = 0; axis < cell.size(); ++axis) {
      first_.push_back(box.origin[axis] / cell[axis]);
      counts_.push_back((box.origin[axis] + box.shape[axis] - 1) / cell[axis] - first_[axis] + 1);
    }
  }

  [[nodiscard]] std::size_t size() const { return element_count(counts_); }
  [[nodiscard]] Box operator[](std::size_t number) const {
    Box box{first_, cell_};
    auto rest = static_cast<std::int64_t>(number);
    for (std::size_t axis = cell_.size(); axis-- > 0; rest /= counts_[axis]) {
      box.origin[axis] = (first_[axis] + rest % counts_[axis]) * cell_[axis];
    }
    return box;
  }

 private:
  Shape cell_;
  Shape first_;
  Shape counts_;
};

[[nodiscard]] inline Box whole(const Shape& shape) { return {Shape::filled(shape.size(), 0), shape}; }

/// Doubles the shortest axis of a cell that does not yet span the array. Returns false if there is none.
inline bool grow(Shape& cell, const Shape& array) {
  std::optional<std::size_t> shortest;
  for (std::size_t axis = 0; axis < cell.size(); ++axis) {
    if (cell[axis] < array[axis] && (!shortest || cell[axis] <= cell[*shortest])) shortest = axis;
  }
  if (shortest) cell[*shortest] = std::min(2 * cell[*shortest], array[*shortest]);
  return shortest.has_value();
}

/// The boxes meet.
[[nodiscard]] inline Box overlap(Box a, const Box& b) {
  for (std::size_t axis = 0; axis < a.shape.size(); ++axis) {
    const std::int64_t end = std::min(a.origin[axis] + a.shape[axis], b.origin[axis] + b.shape[axis]);
    a.origin[axis] = std::max(a.origin[axis], b.origin[axis]);
    a.shape[axis] = end - a.origin[axis];
  }
  return a;
}

/// The elements at `box` of a view whose first element is at `origin`.
[[nodiscard]] inline View part_of(const View& view, const Shape& origin, Box box) {
  for (std::size_t axis = 0; axis < origin.size(); ++axis) box.origin[axis] -= origin[axis];
  // Items have one more axis, for their bytes.
  if (view.ndim() > origin.size()) box = {with_last(box.origin, 0), with_last(box.shape, view.shape()[origin.size()])};
  return view.crop(box);
}

}  // namespace tstore::formats::zarr
