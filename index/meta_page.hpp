// LMDB's two meta pages, which are the first of the file, and the trees that they lead to.
#pragma once

#include <array>

#include "index/page.hpp"
#include "index/table.hpp"

namespace tstore::index {

/// Borrows at least least_page_size bytes.
class MetaPage {
 public:
  static constexpr std::size_t least_page_size = 4096;

  explicit MetaPage(const std::byte* start) : start_(start) {}

  /// Nothing unless it is a meta page.
  [[nodiscard]] std::optional<std::size_t> page_size() const;
  /// Of its commit. It changes when a writer overwrites the page.
  [[nodiscard]] std::uint64_t id() const {
    return __atomic_load_n(reinterpret_cast<const std::uint64_t*>(start_ + 144), __ATOMIC_ACQUIRE);
  }
  /// Free pages are not always written, so a healthy file may have fewer.
  [[nodiscard]] std::uint64_t page_count() const { return load<std::uint64_t>(start_ + 136) + 1; }
  /// These throw BadPage.
  [[nodiscard]] Tree free_list() const { return Tree::parse({start_ + 40, Tree::record_bytes}, Tree::Kind::free_list); }
  [[nodiscard]] Tree tables() const { return Tree::parse({start_ + 88, Tree::record_bytes}, Tree::Kind::tables); }

 private:
  const std::byte* start_;
};

/// Whether a commit with that many pages could be in a file of that size.
[[nodiscard]] bool is_plausible_page_count(std::uint64_t page_count, std::size_t page_size, std::uint64_t file_bytes);

struct Tables {
  /// Throws BadPage.
  [[nodiscard]] static Tables read(const Pages& pages, const Tree& tables);
  [[nodiscard]] const Tree& operator[](Table table) const { return trees[static_cast<std::size_t>(table)]; }

  std::array<Tree, table_count> trees;
  /// False in format 1.
  bool has_all = true;
};

}  // namespace tstore::index
