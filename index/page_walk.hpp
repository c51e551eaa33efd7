// Going over whole trees, to check them or to save what they hold.
#pragma once

#include "index/page.hpp"
#include "mmap/base/function_ref.hpp"

namespace tstore::index {

/// Notices a page that two trees, or two places in one, lay claim to. It borrows the Pages.
class PageWalk {
 public:
  explicit PageWalk(const Pages& pages) : pages_(pages), claimed_(pages.count()) {}

  /// Checks each page, and in key order visits each sound leaf, or calls `on_bad_page` for all below one that is not.
  void walk(const Tree& tree, FunctionRef<void(const Page&)> visit, FunctionRef<void()> on_bad_page);
  /// Looks at the branches alone. Throws BadPage.
  void walk_branches(const Tree& tree);

  /// Whether it was found sound, as part of a tree.
  [[nodiscard]] bool is_claimed(std::uint64_t page) const { return claimed_[page]; }

 private:
  struct Plan;
  void walk_page(const Plan& plan, std::uint64_t number, std::size_t depth, const KeyBounds& bounds);
  void claim(Page::Run run);

  const Pages& pages_;
  std::vector<bool> claimed_;
};

/// For each of the `page_count` pages of a commit, whether its free list has it. Throws BadPage.
[[nodiscard]] std::vector<bool> read_free_list(const Pages& pages, const Tree& free_list, std::uint64_t page_count,
                                               std::uint64_t commit_id);

}  // namespace tstore::index
