#include "index/page_walk.hpp"

namespace tstore::index {
namespace {

constexpr std::uint64_t meta_pages = 2;

}  // namespace

struct PageWalk::Plan {
  const Tree& tree;
  bool opens_leaves;
  FunctionRef<void(const Page&)> visit;
  FunctionRef<void()> on_bad_page;
};

void PageWalk::walk(const Tree& tree, FunctionRef<void(const Page&)> visit, FunctionRef<void()> on_bad_page) {
  if (tree.depth > 0) walk_page({tree, true, visit, on_bad_page}, tree.root, 0, {});
}

void PageWalk::walk_branches(const Tree& tree) {
  if (tree.depth > 0) walk_page({tree, false, [](const Page&) {}, [] { throw BadPage(); }}, tree.root, 0, {});
}

void PageWalk::walk_page(const Plan& plan, std::uint64_t number, std::size_t depth, const KeyBounds& bounds) {
  const bool is_leaf = depth + 1 == plan.tree.depth;
  if (is_leaf && !plan.opens_leaves) return claim({number, 1});
  Page page;
  try {
    page = Page(pages_, number, is_leaf);
    page.check(plan.tree.kind, bounds);
    for (std::size_t index = 0; is_leaf && index < page.size(); ++index) claim(page.overflow(index));
    claim({number, 1});
  } catch (const BadPage&) {
    return plan.on_bad_page();
  }
  if (is_leaf) return plan.visit(page);
  for (std::size_t index = 0; index < page.size(); ++index)
    walk_page(plan, page.child(index), depth + 1, page.bounds_of_child(index, bounds));
}

void PageWalk::claim(Page::Run run) {
  for (std::uint64_t page = run.first; page < run.first + run.count; ++page) {
    require_sound(page >= meta_pages && page < claimed_.size() && !claimed_[page] &&
                  (pages_.free == nullptr || !(*pages_.free)[page]));
    claimed_[page] = true;
  }
}

// Each entry has the ID of the commit that freed its pages, then their count and their numbers, falling.
std::vector<bool> read_free_list(const Pages& pages, const Tree& free_list, std::uint64_t page_count,
                                 std::uint64_t commit_id) {
  constexpr std::size_t word = sizeof(std::uint64_t);
  std::vector<bool> free(page_count);
  const auto add_entry = [&](Bytes key, Bytes words) {
    require_sound(key.size() == word && load<std::uint64_t>(key.data()) - 1 < commit_id && words.size() >= word);
    const auto count = load<std::uint64_t>(words.data());
    require_sound(count < words.size() / word);
    for (std::uint64_t i = 1, above = page_count; i <= count; ++i) {
      const auto page = load<std::uint64_t>(&words[i * word]);
      require_sound(page >= meta_pages && page < above && !free[page]);
      free[above = page] = true;
    }
  };
  const auto add_leaf = [&](const Page& leaf) {
    for (std::size_t index = 0; index < leaf.size(); ++index) {
      const Node node = leaf.node(index);
      add_entry(bytes_of(node.key), bytes_of(node.value));
    }
  };
  PageWalk(pages).walk(free_list, add_leaf, [] { throw BadPage(); });
  return free;
}

}  // namespace tstore::index
