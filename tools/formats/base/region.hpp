// Going through a selection of a tensor in windows that fit in memory and end at the edges of its chunks.
#pragma once

#include <tstore/reports.hpp>
#include <tstore/selection.hpp>

#include "mmap/base/function_ref.hpp"

namespace tstore::formats {

inline constexpr std::int64_t window_bytes = std::int64_t{32} << 20;

/// What the other side of a transfer needs from the windows.
struct Sweep {
  /// Whether its first axis varies fastest, and not its last.
  bool fortran_order = false;
  /// Whether each window must start where the one before ended, even if that cuts through chunks.
  bool sequential = false;
  /// The shape of the file's own chunks, if it has any. A writer's windows are made of whole blocks, cut only by the
  /// array's edges. A reader's windows are shaped so that few of them meet each block, but may cut through it.
  Shape block;
};

/// A selection seen as an array of its own. Boxes are in the coordinates of that array. Of a ragged tensor, its
/// elements are the cells.
class Region {
 public:
  /// Throws InvalidIndex, or Unsupported for a mask, an index array that is not a plain list, or an outer selection
  /// with several lists.
  Region(const TensorInfo& tensor, const Selection& selection);

  /// All of an array that is in no store.
  explicit Region(const Shape& shape) : Region({.shape = shape, .chunks = Shape::filled(shape.size(), 1)}, {}) {}

  [[nodiscard]] const Shape& shape() const { return shape_; }
  /// The tensor's names for the region's axes, or none if an axis has no name.
  [[nodiscard]] const std::vector<std::string>& dims() const { return dims_; }
  [[nodiscard]] Box whole() const { return {Shape::filled(shape_.size(), 0), shape_}; }
  /// The most of the region that lies in one chunk of the tensor. No extent is 0.
  [[nodiscard]] Shape chunks() const;
  /// The positions on the tensor's last axis that make up the region's last axis, or the one position of a region that
  /// is a single column. Nothing otherwise.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> columns() const;
  /// Whether it picks positions by a list, and so may have an element twice.
  [[nodiscard]] bool has_lists() const;
  /// The tensor's elements that a box stands for. The box is not empty.
  [[nodiscard]] Selection select(const Box& box) const;

  using Visit = FunctionRef<void(const Box&)>;
  /// Visits the parts of the region that lie in each of the tensor's boxes that `list` gives to its argument.
  void for_each_part_in(FunctionRef<void(Visit)> list, Visit visit) const;
  /// Visits each element once, as a reader wants. A window has at most `limit` elements, or those of one chunk if that
  /// is more.
  void for_each_window(const Sweep& sweep, std::int64_t limit, Visit visit) const {
    for_each_window_in(whole(), sweep, limit, visit);
  }
  /// The same for a part of the region.
  void for_each_window_in(const Box& part, const Sweep& sweep, std::int64_t limit, Visit visit) const;
  /// The same as a writer wants. A window may be one block, whatever the limit.
  void for_each_window_of_blocks(const Sweep& sweep, std::int64_t limit, Visit visit) const;

 private:
  /// Index i of an axis lies in chunk (phase + i * step) / chunk, counted in the direction of travel.
  struct Ruler {
    std::int64_t phase = 0;
    std::int64_t step = 1;
    std::int64_t chunk = 1;
    /// The first index in the chunk of `index`, which is not the first chunk.
    [[nodiscard]] std::int64_t chunk_start(std::int64_t index) const;
  };
  struct Item {
    Index index;
    /// For a slice or list, the region's axis.
    std::size_t axis = 0;
    Slice::Positions positions{};
    /// The extent of the tensor's axis, if it stands for one.
    std::optional<std::int64_t> extent;
  };

  /// Cuts `part` into boxes of at most `window` that end where the rulers' chunks do.
  static void walk(const Box& part, const Shape& window, const std::vector<Ruler>& rulers, const Shape& axes,
                   Visit visit);

  Shape shape_;
  std::vector<Item> items_;
  std::vector<Ruler> rulers_;
  std::vector<std::string> dims_;
  bool is_outer_;
};

/// Memory for one window after another.
class WindowBuffer {
 public:
  /// Uninitialized, in C order, and valid until the next call.
  [[nodiscard]] View take(DType dtype, const Shape& shape, std::endian byte_order = std::endian::native);

 private:
  std::optional<View> memory_;
};

}  // namespace tstore::formats
