// Reading LMDB's trees straight from their pages, trusting none of them.
#pragma once

#include <span>

#include "mmap/base/wire.hpp"

namespace tstore::index {

/// A page is not what it should be, because it is damaged or because a writer has reused it.
struct BadPage : std::exception {};

/// As LMDB records it.
struct Tree {
  /// Throws BadPage.
  [[nodiscard]] static Tree parse(Bytes record);

  std::uint64_t root = 0;
  std::uint64_t entries = 0;
  std::uint16_t depth = 0;
};

struct Pages {
  Bytes bytes;
  std::size_t page_size = 0;
};

/// A position in one tree. A writer may be changing the pages, so each number is loaded once and checked before it is
/// used. Whatever they hold, it stays inside them, and throws BadPage where they make no sense.
class PageCursor {
 public:
  /// Unchecked, and in the pages themselves.
  struct Node {
    std::string_view key;
    std::string_view value;
  };

  PageCursor(const Pages& pages, const Tree& tree) : pages_(pages), tree_(tree) {}

  /// These return whether there is such a node. Without one, only seek() and last() may follow.
  bool seek(std::string_view key);
  bool last();
  /// Stepping also checks that the pages which it leaves and enters hide no node.
  bool next() { return step(true); }
  bool previous() { return step(false); }
  [[nodiscard]] Node node() const { return node_at(leaf(), leaf().index); }

  /// The nodes that a walk over all pages finds.
  [[nodiscard]] std::uint64_t count_nodes();

 private:
  struct Level {
    const std::byte* page;
    std::size_t count;
    std::size_t index;
    bool checked;
  };
  /// LMDB's own limit.
  static constexpr std::size_t max_depth = 32;

  [[nodiscard]] const Level& leaf() const { return path_[tree_.depth - 1]; }
  [[nodiscard]] Level open_page(std::uint64_t number, std::size_t level) const;
  [[nodiscard]] Bytes node_bytes(const Level& level, std::size_t index) const;
  [[nodiscard]] std::string_view key_at(const Level& level, std::size_t index) const;
  [[nodiscard]] Node node_at(const Level& level, std::size_t index) const;
  [[nodiscard]] std::uint64_t child_of(const Level& level) const;
  [[nodiscard]] std::size_t first_not_before(const Level& level, std::size_t from, std::string_view key) const;
  void descend(std::size_t from_level, bool to_first);
  bool step(bool forward);
  void check_path();

  const Pages pages_;
  const Tree tree_;
  bool placed_ = false;
  std::array<Level, max_depth> path_;
};

}  // namespace tstore::index
