// LMDB 0.9's layout. A page has its number, its kind and the bounds of its free space, then the offset of each node in
// key order. The nodes fill the page from its end. Each has a size or a child's number, flags, its key, and in a leaf
// its value or the number of the first page that holds it.
#include "index/page_reader.hpp"

#include <algorithm>

namespace tstore::index {
namespace {

constexpr std::size_t page_header_bytes = 16;
constexpr std::size_t page_kind_at = 10;
constexpr std::size_t offsets_end_at = 12;
constexpr std::size_t nodes_start_at = 14;
constexpr std::uint16_t branch_page = 0x01;
constexpr std::uint16_t leaf_page = 0x02;
constexpr std::uint16_t overflow_page = 0x04;
constexpr std::uint16_t page_kinds = 0x6F;

constexpr std::size_t node_header_bytes = 8;
constexpr std::size_t node_flags_at = 4;
constexpr std::size_t key_size_at = 6;
constexpr std::uint16_t value_overflows = 0x01;
constexpr std::size_t max_key_bytes = 511;

void require(bool condition) {
  if (!condition) throw BadPage();
}

/// Volatile, so that the number which was checked is the one that is used.
std::size_t u16_at(const std::byte* at) { return *reinterpret_cast<const volatile std::uint16_t*>(at); }
std::uint64_t u32_at(const std::byte* at) { return u16_at(at) | u16_at(at + 2) << 16; }
std::uint64_t u64_at(const std::byte* at) { return u32_at(at) | u32_at(at + 4) << 32; }

Bytes part_of(Bytes bytes, std::size_t offset, std::size_t size) {
  require(offset <= bytes.size() && size <= bytes.size() - offset);
  return bytes.subspan(offset, size);
}

/// From that page to the last.
Bytes pages_from(const Pages& pages, std::uint64_t number, std::uint16_t kind) {
  require(number < pages.bytes.size() / pages.page_size);
  const Bytes rest = pages.bytes.subspan(number * pages.page_size);
  require(load<std::uint64_t>(rest.data()) == number && (u16_at(&rest[page_kind_at]) & page_kinds) == kind);
  return rest;
}

Bytes key_in(Bytes node) {
  const std::size_t size = u16_at(&node[key_size_at]);
  require(size <= max_key_bytes);
  return part_of(node, node_header_bytes, size);
}

bool overflows(Bytes node) { return (u16_at(&node[node_flags_at]) & value_overflows) != 0; }

}  // namespace

Tree Tree::parse(Bytes record) {
  require(record.size() == 48);
  const Tree tree{.root = load<std::uint64_t>(&record[40]),
                  .entries = load<std::uint64_t>(&record[32]),
                  .depth = load<std::uint16_t>(&record[6])};
  require((tree.depth == 0) == (tree.root == UINT64_MAX));
  return tree;
}

PageCursor::Level PageCursor::open_page(std::uint64_t number, std::size_t level) const {
  require(tree_.depth <= max_depth);
  const std::byte* page = pages_from(pages_, number, level + 1 == tree_.depth ? leaf_page : branch_page).data();
  const std::size_t offsets_end = u16_at(page + offsets_end_at);
  require(offsets_end > page_header_bytes && offsets_end <= pages_.page_size && offsets_end % 2 == 0);
  return {page, (offsets_end - page_header_bytes) / 2, 0, false};
}

Bytes PageCursor::node_bytes(const Level& level, std::size_t index) const {
  const std::size_t offset = u16_at(level.page + page_header_bytes + 2 * index);
  require(offset % 2 == 0 && offset + node_header_bytes <= pages_.page_size);
  return {level.page + offset, pages_.page_size - offset};
}

std::string_view PageCursor::key_at(const Level& level, std::size_t index) const {
  return text_of(key_in(node_bytes(level, index)));
}

PageCursor::Node PageCursor::node_at(const Level& level, std::size_t index) const {
  const Bytes node = node_bytes(level, index);
  const Bytes key = key_in(node);
  const std::size_t size = u32_at(node.data());
  const std::size_t after_key = node_header_bytes + key.size();
  if (!overflows(node)) return {text_of(key), text_of(part_of(node, after_key, size))};
  alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> first_page{};
  std::ranges::copy(part_of(node, after_key, first_page.size()), first_page.begin());
  const Bytes value = pages_from(pages_, u64_at(first_page.data()), overflow_page);
  return {text_of(key), text_of(part_of(value, page_header_bytes, size))};
}

std::uint64_t PageCursor::child_of(const Level& level) const {
  const Bytes node = node_bytes(level, level.index);
  return u32_at(node.data()) | u16_at(&node[node_flags_at]) << 32;
}

std::size_t PageCursor::first_not_before(const Level& level, std::size_t from, std::string_view key) const {
  for (std::size_t end = level.count; from < end;) {
    const std::size_t middle = (from + end) / 2;
    if (key_at(level, middle) < key) {
      from = middle + 1;
    } else {
      end = middle;
    }
  }
  return from;
}

bool PageCursor::seek(std::string_view key) {
  if (tree_.depth == 0) return false;
  if (!placed_ || key < key_at(leaf(), 0) || key_at(leaf(), leaf().count - 1) < key) {
    placed_ = false;
    std::uint64_t number = tree_.root;
    for (std::size_t depth = 0;; ++depth) {
      Level& level = path_[depth] = open_page(number, depth);
      if (depth + 1 == tree_.depth) break;
      // A branch's first key is left out, and each other is the lowest in its child.
      level.index = first_not_before(level, 1, key);
      if (level.index == level.count || key_at(level, level.index) != key) --level.index;
      number = child_of(level);
    }
    placed_ = true;
  }
  Level& found = path_[tree_.depth - 1];
  found.index = first_not_before(found, 0, key);
  if (found.index < found.count) return true;
  --found.index;
  return next();
}

bool PageCursor::last() {
  if (tree_.depth == 0) return false;
  descend(0, false);
  return true;
}

void PageCursor::descend(std::size_t from_level, bool to_first) {
  placed_ = false;
  for (std::size_t depth = from_level; depth < tree_.depth; ++depth) {
    Level& level = path_[depth] = open_page(depth == 0 ? tree_.root : child_of(path_[depth - 1]), depth);
    level.index = to_first ? 0 : level.count - 1;
  }
  placed_ = true;
  check_path();
}

bool PageCursor::step(bool forward) {
  check_path();
  for (std::size_t depth = tree_.depth; depth-- > 0;) {
    Level& level = path_[depth];
    if (level.index == (forward ? level.count - 1 : 0)) continue;
    forward ? ++level.index : --level.index;
    if (depth + 1 < tree_.depth) descend(depth + 1, forward);
    return true;
  }
  return false;
}

// LMDB leaves no gap between nodes, so those that a page lists must add up to the space that it says they take.
void PageCursor::check_path() {
  for (std::size_t depth = 0; depth < tree_.depth; ++depth) {
    Level& level = path_[depth];
    if (level.checked) continue;
    std::size_t used = 0;
    for (std::size_t index = 0; index < level.count; ++index) {
      const Bytes node = node_bytes(level, index);
      std::size_t size = node_header_bytes + u16_at(&node[key_size_at]);
      if (depth + 1 == tree_.depth) size += overflows(node) ? sizeof(std::uint64_t) : u32_at(node.data());
      used += size + size % 2;
    }
    require(u16_at(level.page + nodes_start_at) + used == pages_.page_size);
    level.checked = true;
  }
}

std::uint64_t PageCursor::count_nodes() {
  std::uint64_t nodes = 0;
  for (bool more = last(); more; more = previous()) {
    nodes += leaf().count;
    require(nodes <= pages_.bytes.size());  // Damaged branches could lead to the same pages again and again.
    path_[tree_.depth - 1].index = 0;
  }
  return nodes;
}

}  // namespace tstore::index
