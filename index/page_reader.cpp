#include "index/page_reader.hpp"

namespace tstore::index {

PageCursor::Level& PageCursor::enter(std::size_t depth) {
  const std::uint64_t number = depth == 0 ? tree_.root : path_[depth - 1].page.child(path_[depth - 1].index);
  return path_[depth] = {Page(pages_, number, depth + 1 == tree_.depth), 0, false};
}

bool PageCursor::seek(std::string_view key) {
  if (tree_.depth == 0) return false;
  if (!placed_ || key < leaf().page.key(0) || leaf().page.key(leaf().page.size() - 1) < key) {
    placed_ = false;
    for (std::size_t depth = 0; depth + 1 < tree_.depth; ++depth) {
      Level& branch = enter(depth);
      branch.index = branch.page.first_not_before(1, key);
      if (branch.index == branch.page.size() || branch.page.key(branch.index) != key) --branch.index;
    }
    enter(tree_.depth - 1);
    placed_ = true;
  }
  leaf().index = leaf().page.first_not_before(0, key);
  if (leaf().index < leaf().page.size()) return true;
  --leaf().index;
  return next();
}

bool PageCursor::last() {
  if (tree_.depth == 0) return false;
  descend(0, false);
  return true;
}

void PageCursor::descend(std::size_t from_depth, bool to_first) {
  placed_ = false;
  for (std::size_t depth = from_depth; depth < tree_.depth; ++depth) {
    Level& level = enter(depth);
    level.index = to_first ? 0 : level.page.size() - 1;
  }
  placed_ = true;
  check_path();
}

bool PageCursor::step(bool forward) {
  check_path();
  for (std::size_t depth = tree_.depth; depth-- > 0;) {
    Level& level = path_[depth];
    if (level.index == (forward ? level.page.size() - 1 : 0)) continue;
    forward ? ++level.index : --level.index;
    if (depth + 1 < tree_.depth) descend(depth + 1, forward);
    return true;
  }
  return false;
}

void PageCursor::check_path() {
  if (leaf().checked) return;
  KeyBounds bounds;
  for (std::size_t depth = 0; depth < tree_.depth; ++depth) {
    Level& level = path_[depth];
    if (!level.checked) level.page.check(tree_.kind, bounds);
    level.checked = true;
    if (depth + 1 < tree_.depth) bounds = level.page.bounds_of_child(level.index, bounds);
  }
}

std::uint64_t PageCursor::count_nodes() {
  std::uint64_t nodes = 0;
  for (bool more = last(); more; more = previous()) {
    nodes += leaf().page.size();
    leaf().index = 0;
  }
  return nodes;
}

// A page that becomes too empty takes nodes from a neighbour.
KeyBounds PageCursor::check_around(std::string_view key) {
  if (!seek(key) && !last()) return {};
  KeyBounds bounds;
  PageCursor left = *this;
  left.leaf().index = 0;
  if (left.previous()) bounds.low = left.leaf().page.key(left.leaf().index);
  leaf().index = leaf().page.size() - 1;
  if (next()) bounds.high = leaf().page.key(0);
  return bounds;
}

}  // namespace tstore::index
