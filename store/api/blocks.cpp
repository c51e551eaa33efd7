#include <tstore/tensor.hpp>

#include "store/api/tensor_handle.hpp"
#include "store/operations/elements.hpp"
#include "store/plan/block_grid.hpp"

namespace tstore {

class BlockCursor {
 public:
  BlockCursor(std::shared_ptr<const TensorHandle> handle, const Selection& selection, std::size_t max_bytes)
      : handle_(std::move(handle)), catalog_(handle_->impl->held_still()) {
    if (!catalog_) catalog_ = handle_->impl;
    with_tensor([&](GenerationReader& reader, const Descriptor& tensor) {
      selection_ = resolve_for_reading(reader, tensor, selection);
      verify_if_whole(reader, tensor, selection_);
      for (PointSet& set : selection_.point_sets) {
        for (View& indices : set.indices) indices = indices.copy();
      }
      expand_masks(selection_);
      grid_.emplace(selection_, tensor.chunks, std::min<std::size_t>(max_bytes, INT64_MAX) / item_size(tensor.dtype));
    });
  }

  std::optional<Block> next() {
    std::optional<Block> block;
    if (number_ == element_count(grid_->counts())) {
      catalog_.reset();
      return block;
    }
    const Box box = grid_->box(position_at(number_, grid_->counts()));
    with_tensor([&](GenerationReader& reader, const Descriptor& tensor) {
      if (!std::ranges::equal(tensor.shape, selection_.tensor_shape, std::greater_equal()))
        fail<InvalidArgument>("it has been shrunk between two of its blocks");
      block = {box, read_part(reader, tensor, selection_, box)};
    });
    ++number_;
    return block;
  }

 private:
  void with_tensor(FunctionRef<void(GenerationReader&, const Descriptor&)> look) const {
    handle_->with_error_context("read", [&] {
      catalog_->with_reader([&](GenerationReader& reader) { look(reader, *handle_->describe(reader)); });
    });
  }

  const std::shared_ptr<const TensorHandle> handle_;
  std::shared_ptr<CatalogImpl> catalog_;
  Resolved selection_;
  std::optional<BlockGrid> grid_;
  std::int64_t number_ = 0;
};

std::optional<Block> Blocks::next() { return cursor_->next(); }

Blocks Tensor::blocks(const Selection& selection, std::size_t max_bytes) const {
  handle_->check_plain();
  return Blocks(std::make_shared<BlockCursor>(handle_, selection, max_bytes));
}

}  // namespace tstore
