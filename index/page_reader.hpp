// Reading LMDB's trees straight from their pages.
#pragma once

#include <array>

#include "index/page.hpp"

namespace tstore::index {

/// A position in one tree. It borrows the Pages, and throws BadPage as a Page does.
class PageCursor {
 public:
  PageCursor(const Pages& pages, const Tree& tree) : pages_(pages), tree_(tree) {}

  /// These return whether there is such a node. Without one, only seek() and last() may follow.
  bool seek(std::string_view key);
  bool last();
  /// Stepping also checks the pages which it leaves and enters.
  bool next() { return step(true); }
  bool previous() { return step(false); }
  [[nodiscard]] Node node() const { return leaf().page.node(leaf().index); }

  /// The nodes that a walk over all pages finds.
  [[nodiscard]] std::uint64_t count_nodes();
  /// Checks the pages that LMDB may touch to change that key. Returns the keys between which that holds too.
  KeyBounds check_around(std::string_view key);

 private:
  struct Level {
    Page page;
    std::uint16_t index;
    bool checked;
  };

  [[nodiscard]] const Level& leaf() const { return path_[tree_.depth - 1]; }
  [[nodiscard]] Level& leaf() { return path_[tree_.depth - 1]; }
  Level& enter(std::size_t depth);
  void descend(std::size_t from_depth, bool to_first);
  bool step(bool forward);
  void check_path();

  const Pages& pages_;
  const Tree tree_;
  bool placed_ = false;
  std::array<Level, Tree::max_depth> path_;
};

}  // namespace tstore::index
