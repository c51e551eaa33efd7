// Reading the elements of one dataset.
#pragma once

#include <memory_resource>

#include "tools/formats/base/format.hpp"
#include "tools/formats/hdf5/filters.hpp"
#include "tools/formats/hdf5/items.hpp"

namespace tstore::formats::hdf5 {

/// Visits in C order the chunks that meet a box: each one's origin, and the part of the box that lies in it.
void for_each_chunk(const Box& box, const Shape& chunk, FunctionRef<void(const Shape& origin, const Box& part)> visit);
/// `box`, counted from `origin`.
[[nodiscard]] Box relative_to(const Shape& origin, Box box);

/// A dataset with a null dataspace, which has no elements to lose.
struct Shapeless : Unreadable {
  using Unreadable::Unreadable;
};

/// Every call needs a LibraryScope.
class Dataset {
 public:
  /// Throws Unreadable for one that cannot be imported. Opens no other file.
  explicit Dataset(Handle dataset);
  Dataset(const Dataset&) = delete;
  Dataset& operator=(const Dataset&) = delete;

  [[nodiscard]] hid_t id() const { return dataset_; }
  [[nodiscard]] bool holds_references() const { return items_.is_reference; }
  /// Its type, shape, sweep and fill value.
  [[nodiscard]] Member member() const;
  /// These two are as Reader's.
  [[nodiscard]] View read(const Box& box, WindowBuffer& buffer);
  [[nodiscard]] std::optional<CellSet> written_cells() const;

 private:
  void read_chunk_layout(hid_t properties);
  void read_filters(hid_t properties);
  void read_fill_value(hid_t properties);

  [[nodiscard]] bool is_allocated() const;
  /// 0 for a chunk that was never written.
  [[nodiscard]] std::uint64_t stored_bytes(const Shape& origin) const;
  /// The part of a chunk that lies within the dataset.
  [[nodiscard]] Box chunk_box(const Shape& origin) const;
  [[nodiscard]] std::optional<CellSet> list_chunks(std::size_t count, double places) const;

  [[nodiscard]] View read_part(const Shape& origin, const Box& part);
  [[nodiscard]] View decode_chunk(const Shape& origin, std::uint64_t stored);
  [[nodiscard]] View read_with_library(const Box& box, WindowBuffer& buffer) const;

  /// With one more axis for items.
  [[nodiscard]] Shape in_memory(const Shape& shape) const {
    return items_.fields.empty() ? shape : with_last(shape, static_cast<std::int64_t>(items_.bytes));
  }
  [[nodiscard]] Box in_memory(const Box& box) const {
    return items_.fields.empty() ? box : Box{with_last(box.origin, 0), in_memory(box.shape)};
  }

  Handle dataset_;
  ItemType items_;
  const ElementType& type_ = items_.element;
  Shape shape_;
  /// Empty unless it is chunked.
  Shape chunk_;
  View fill_value_ = 0;
  std::vector<Filter> filters_;
  /// False where the library must, for a filter of its own or to convert the elements.
  bool decodes_chunks_ = false;
  bool filters_edge_chunks_ = true;

  std::optional<ChunkDecoder> decoder_;
  WindowBuffer scratch_;
  /// What the items of the last read point into.
  mutable std::pmr::monotonic_buffer_resource pointed_into_;
  /// The origin and elements of the last filtered chunk, which the next window may meet too.
  std::optional<std::pair<Shape, View>> decoded_;
};

}  // namespace tstore::formats::hdf5
