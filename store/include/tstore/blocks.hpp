// Going through a tensor of any size, a block at a time.
#pragma once

#include <iterator>

#include <tstore/view.hpp>

namespace tstore {

class BlockCursor;

struct Block {
  /// Its place in the selection's result.
  Box box;
  /// New memory in C order.
  View elements;
};

/// The blocks of a selection, in C order of their places and each once, as a range. They end where chunks do. All are
/// of the generation in which it was made, unless the tensor is a transaction's or changes in place. For one thread at
/// a time.
class Blocks {
 public:
  /// Nothing after the last. Throws as Tensor::read does.
  [[nodiscard]] std::optional<Block> next();

  class Iterator {
   public:
    using value_type = Block;
    using difference_type = std::ptrdiff_t;

    explicit Iterator(Blocks& blocks) : blocks_(&blocks), block_(blocks.next()) {}
    const Block& operator*() const { return *block_; }
    Iterator& operator++() {
      block_.reset();
      block_ = blocks_->next();
      return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !block_; }

   private:
    Blocks* blocks_;
    std::optional<Block> block_;
  };
  [[nodiscard]] Iterator begin() { return Iterator(*this); }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }

 private:
  friend class Tensor;
  explicit Blocks(std::shared_ptr<BlockCursor> cursor) : cursor_(std::move(cursor)) {}

  std::shared_ptr<BlockCursor> cursor_;
};

}  // namespace tstore
