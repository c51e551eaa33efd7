#include "index/meta_page.hpp"

#include <bit>

#include "index/page_reader.hpp"

namespace tstore::index {
namespace {

constexpr std::uint16_t meta_page_kind = 0x08;
constexpr std::uint64_t magic_and_version = 0x1'BEEFC0DE;
constexpr std::size_t largest_page_size = 32768;
// Twice what one transaction of LMDB's can keep in memory.
constexpr std::uint64_t most_unwritten_pages = 1 << 18;

}  // namespace

std::optional<std::size_t> MetaPage::page_size() const {
  const std::size_t size = load<std::uint32_t>(start_ + 40);
  const bool is_meta =
      load<std::uint16_t>(start_ + 10) == meta_page_kind && load<std::uint64_t>(start_ + 16) == magic_and_version;
  if (!is_meta || !std::has_single_bit(size) || size < least_page_size || size > largest_page_size) return std::nullopt;
  return size;
}

bool is_plausible_page_count(std::uint64_t page_count, std::size_t page_size, std::uint64_t file_bytes) {
  return page_count >= 2 && page_count <= file_bytes / page_size + most_unwritten_pages;
}

Tables Tables::read(const Pages& pages, const Tree& tables) {
  Tables found;
  PageCursor cursor(pages, tables);
  for (std::size_t i = 0; i < table_count; ++i) {
    if (cursor.seek(table_names[i]) && cursor.node().key == table_names[i]) {
      found.trees[i] = Tree::parse(bytes_of(cursor.node().value), Tree::Kind::table);
    } else {
      require_sound(i >= tables_in_format_1);
      found.has_all = false;
    }
  }
  return found;
}

}  // namespace tstore::index
