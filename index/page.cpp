// LMDB 0.9's layout. A page has its number, its kind and the bounds of its free space, then the offset of each node in
// key order. The nodes fill the page from its end. Each has a size or a child's number, flags, its key, and in a leaf
// its value or the number of the first page that holds it.
#include "index/page.hpp"

#include <algorithm>
#include <array>

namespace tstore::index {
namespace {

constexpr std::size_t page_header_bytes = 16;
constexpr std::size_t page_kind_at = 10;
constexpr std::size_t offsets_end_at = 12;
constexpr std::size_t nodes_start_at = 14;
constexpr std::uint16_t branch_page = 0x01;
constexpr std::uint16_t leaf_page = 0x02;
constexpr std::uint16_t overflow_page = 0x04;

constexpr std::size_t node_header_bytes = 8;
constexpr std::size_t node_flags_at = 4;
constexpr std::size_t key_size_at = 6;
constexpr std::uint16_t value_overflows = 0x01;
constexpr std::uint16_t value_is_tree = 0x02;
constexpr std::size_t max_key_bytes = 511;

constexpr std::uint16_t integer_keys = 0x08;

/// Volatile, so that the number which was checked is the one that is used.
std::size_t u16_at(const std::byte* at) { return *reinterpret_cast<const volatile std::uint16_t*>(at); }
std::uint64_t u32_at(const std::byte* at) { return u16_at(at) | u16_at(at + 2) << 16; }
std::uint64_t u64_at(const std::byte* at) { return u32_at(at) | u32_at(at + 4) << 32; }

Bytes part_of(Bytes bytes, std::size_t offset, std::size_t size) {
  require_sound(offset <= bytes.size() && size <= bytes.size() - offset);
  return bytes.subspan(offset, size);
}

/// From that page to the last.
Bytes pages_from(const Pages& pages, std::uint64_t number, std::uint16_t kind) {
  require_sound(number < pages.count() && (pages.free == nullptr || !(*pages.free)[number]));
  const Bytes rest = pages.bytes.subspan(number * pages.page_size);
  require_sound(load<std::uint64_t>(rest.data()) == number && u16_at(&rest[page_kind_at]) == kind);
  return rest;
}

Bytes key_in(Bytes node) {
  const std::size_t size = u16_at(&node[key_size_at]);
  require_sound(size <= max_key_bytes);
  return part_of(node, node_header_bytes, size);
}

bool overflows(Bytes node) { return (u16_at(&node[node_flags_at]) & value_overflows) != 0; }

std::uint64_t first_overflow_page(Bytes node) {
  alignas(std::uint64_t) std::array<std::byte, sizeof(std::uint64_t)> number{};
  std::ranges::copy(part_of(node, node_header_bytes + key_in(node).size(), number.size()), number.begin());
  return u64_at(number.data());
}

Node leaf_node(const Pages& pages, Bytes node) {
  const Bytes key = key_in(node);
  const std::size_t size = u32_at(node.data());
  if (!overflows(node)) return {text_of(key), text_of(part_of(node, node_header_bytes + key.size(), size))};
  const Bytes value = pages_from(pages, first_overflow_page(node), overflow_page);
  return {text_of(key), text_of(part_of(value, page_header_bytes, size))};
}

bool is_before(Tree::Kind kind, std::string_view a, std::string_view b) {
  if (kind != Tree::Kind::free_list) return a < b;
  require_sound(a.size() == sizeof(std::uint64_t) && b.size() == a.size());
  return load<std::uint64_t>(bytes_of(a).data()) < load<std::uint64_t>(bytes_of(b).data());
}

}  // namespace

Tree Tree::parse(Bytes record, Kind kind) {
  require_sound(record.size() == record_bytes);
  const Tree tree{.root = load<std::uint64_t>(&record[40]),
                  .entries = load<std::uint64_t>(&record[32]),
                  .leaves = load<std::uint64_t>(&record[16]),
                  .depth = load<std::uint16_t>(&record[6]),
                  .kind = kind};
  // The free list shares its flags with the environment, whose own are in the high byte.
  const auto flags = load<std::uint16_t>(&record[4]);
  require_sound(kind == Kind::free_list ? (flags & 0xFF) == integer_keys : flags == 0);
  require_sound((tree.depth == 0) == (tree.root == UINT64_MAX) && tree.depth <= max_depth);
  return tree;
}

Page::Page(const Pages& pages, std::uint64_t number, bool is_leaf)
    : pages_(&pages), start_(pages_from(pages, number, is_leaf ? leaf_page : branch_page).data()), is_leaf_(is_leaf) {
  const std::size_t offsets_end = u16_at(start_ + offsets_end_at);
  nodes_start_ = u16_at(start_ + nodes_start_at);
  require_sound(offsets_end > page_header_bytes && offsets_end <= nodes_start_ && nodes_start_ <= pages.page_size &&
                offsets_end % 2 == 0);
  size_ = (offsets_end - page_header_bytes) / 2;
}

Bytes Page::node_bytes(std::size_t index) const {
  const std::size_t offset = u16_at(start_ + page_header_bytes + 2 * index);
  require_sound(offset % 2 == 0 && offset >= nodes_start_ && offset + node_header_bytes <= pages_->page_size);
  return {start_ + offset, pages_->page_size - offset};
}

std::string_view Page::key(std::size_t index) const { return text_of(key_in(node_bytes(index))); }

std::size_t Page::first_not_before(std::size_t from, std::string_view key) const {
  for (std::size_t end = size_; from < end;) {
    const std::size_t middle = (from + end) / 2;
    if (this->key(middle) < key) {
      from = middle + 1;
    } else {
      end = middle;
    }
  }
  return from;
}

Node Page::node(std::size_t index) const { return leaf_node(*pages_, node_bytes(index)); }

Page::Run Page::overflow(std::size_t index) const {
  const Bytes node = node_bytes(index);
  if (!overflows(node)) return {};
  const std::uint64_t first = first_overflow_page(node);
  const std::uint64_t count = u32_at(&pages_from(*pages_, first, overflow_page)[offsets_end_at]);
  require_sound(count <= pages_->count() - first &&
                count * pages_->page_size >= page_header_bytes + u32_at(node.data()));
  return {first, count};
}

std::uint64_t Page::child(std::size_t index) const {
  const Bytes node = node_bytes(index);
  return u32_at(node.data()) | u16_at(&node[node_flags_at]) << 32;
}

KeyBounds Page::bounds_of_child(std::size_t index, const KeyBounds& own) const {
  return {index > 0 ? key(index) : own.low, index + 1 < size_ ? key(index + 1) : own.high};
}

// LMDB leaves no gap between nodes, so those that a page lists must add up to the space that it says they take.
void Page::check(Tree::Kind kind, const KeyBounds& bounds) const {
  require_sound(is_leaf_ || size_ > 1 || kind == Tree::Kind::free_list);
  std::size_t used = 0;
  std::optional<std::string_view> last;
  for (std::size_t index = 0; index < size_; ++index) {
    const Bytes node = node_bytes(index);
    const std::string_view key = text_of(key_in(node));
    std::size_t size = node_header_bytes + key.size();
    if (is_leaf_) {
      const std::size_t flags = u16_at(&node[node_flags_at]);
      require_sound(kind == Tree::Kind::tables ? flags == value_is_tree : flags <= value_overflows);
      if (flags == value_overflows) static_cast<void>(overflow(index));
      size += flags == value_overflows ? sizeof(std::uint64_t) : u32_at(node.data());
    }
    require_sound(size <= node.size());
    used += size + size % 2;
    if (!is_leaf_ && index == 0) continue;
    require_sound(last ? is_before(kind, *last, key) : !bounds.low || !is_before(kind, key, *bounds.low));
    last = key;
  }
  require_sound(nodes_start_ + used == pages_->page_size);
  require_sound(!last || !bounds.high || is_before(kind, *last, *bounds.high));
}

std::optional<Node> Page::guess_node(const Pages& pages, std::uint64_t number, std::size_t offset) try {
  const Bytes node = pages.bytes.subspan(number * pages.page_size, pages.page_size).subspan(offset);
  if (node.size() < node_header_bytes) return std::nullopt;
  // Most bytes are ruled out here, without the cost of an exception.
  const std::size_t key_bytes = u16_at(&node[key_size_at]);
  const std::size_t value_bytes = overflows(node) ? sizeof(std::uint64_t) : u32_at(node.data());
  if (key_bytes == 0 || key_bytes > max_key_bytes || u16_at(&node[node_flags_at]) > value_overflows ||
      node_header_bytes + key_bytes + value_bytes > node.size() ||
      (overflows(node) && first_overflow_page(node) >= pages.count())) {
    return std::nullopt;
  }
  return leaf_node(pages, node);
} catch (const BadPage&) {
  return std::nullopt;
}

}  // namespace tstore::index
