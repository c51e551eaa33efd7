// One of LMDB's pages, trusting nothing in it.
#pragma once

#include <optional>
#include <vector>

#include "mmap/base/wire.hpp"

namespace tstore::index {

/// A page is not what it should be, because it is damaged or because a writer has reused it.
struct BadPage : std::exception {};

inline void require_sound(bool condition) {
  if (!condition) throw BadPage();
}

/// As LMDB records it.
struct Tree {
  /// A table of ours, LMDB's table of those, or its list of free pages.
  enum class Kind : std::uint8_t { table, tables, free_list };
  static constexpr std::size_t record_bytes = 48;
  /// LMDB's own limit.
  static constexpr std::size_t max_depth = 32;

  /// Throws BadPage.
  [[nodiscard]] static Tree parse(Bytes record, Kind kind);

  std::uint64_t root = 0;
  std::uint64_t entries = 0;
  std::uint64_t leaves = 0;
  std::uint16_t depth = 0;
  Kind kind = Kind::table;
};

struct Pages {
  [[nodiscard]] std::uint64_t count() const { return bytes.size() / page_size; }

  Bytes bytes;
  std::size_t page_size = 0;
  /// The pages on the free list, if known. They hold old entries that pass their checksums, so no tree may lead there.
  const std::vector<bool>* free = nullptr;
};

/// Unchecked, and in the pages themselves.
struct Node {
  std::string_view key;
  std::string_view value;
};

/// The keys that a page's place in its tree allows: from `low` on, and below `high`.
struct KeyBounds {
  std::optional<std::string_view> low;
  std::optional<std::string_view> high;
};

/// A writer may be changing it, so each number is loaded once and checked before it is used. Whatever it holds, calls
/// stay inside the pages, and throw BadPage where it makes no sense. It borrows the Pages.
class Page {
 public:
  Page() = default;
  Page(const Pages& pages, std::uint64_t number, bool is_leaf);

  /// At least 1.
  [[nodiscard]] std::size_t size() const { return size_; }
  /// A branch's first key is left out, and each other is the lowest that its child may have.
  [[nodiscard]] std::string_view key(std::size_t index) const;
  [[nodiscard]] std::size_t first_not_before(std::size_t from, std::string_view key) const;

  /// For a leaf.
  [[nodiscard]] Node node(std::size_t index) const;
  struct Run {
    std::uint64_t first = 0;
    std::uint64_t count = 0;
  };
  /// The pages of a value that is not in the leaf itself.
  [[nodiscard]] Run overflow(std::size_t index) const;

  /// For a branch.
  [[nodiscard]] std::uint64_t child(std::size_t index) const;
  [[nodiscard]] KeyBounds bounds_of_child(std::size_t index, const KeyBounds& own) const;

  /// Checks that it hides no node, has them in order, and has nothing that LMDB would trip over.
  void check(Tree::Kind kind, const KeyBounds& bounds) const;

  /// What could be a leaf's node at that byte of a page, whatever its header says.
  [[nodiscard]] static std::optional<Node> guess_node(const Pages& pages, std::uint64_t number, std::size_t offset);

 private:
  [[nodiscard]] Bytes node_bytes(std::size_t index) const;

  // Without initializers, since each cursor has room for many pages and uses few.
  const Pages* pages_;
  const std::byte* start_;
  std::uint16_t size_;
  std::uint16_t nodes_start_;
  bool is_leaf_;
};

}  // namespace tstore::index
