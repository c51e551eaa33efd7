// Where a reduction gets its elements.
#pragma once

#include <tstore/view.hpp>

#include "mmap/base/function_ref.hpp"
#include "store/plan/block_grid.hpp"

namespace tstore {

class BlockSource {
 public:
  BlockSource(DType dtype, BlockGrid grid) : dtype(dtype), grid(std::move(grid)) {}
  virtual ~BlockSource() = default;
  BlockSource(const BlockSource&) = delete;
  BlockSource& operator=(const BlockSource&) = delete;

  /// Gets ready for these blocks, in place of the last ones. On the calling thread.
  virtual void open(std::span<const Box> boxes) = 0;
  /// Says which blocks will be opened next, so that the disk can work meanwhile. On the calling thread.
  virtual void expect(std::span<const Box> /*boxes*/) {}
  /// Gives `use` the ith of those, unless it was never written. Threads call it at once.
  virtual void with_block(std::size_t i, const Box& box, FunctionRef<void(const View&)> use) const = 0;
  /// Visits the position of each written block and returns true, if that is quicker than opening all.
  virtual bool list_written(FunctionRef<void(const Shape&)> /*visit*/) { return false; }

  const DType dtype;
  const BlockGrid grid;
  /// What the blocks that were never written hold.
  std::optional<View> fill;
};

}  // namespace tstore
