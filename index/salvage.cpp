#include "index/salvage.hpp"

#include <algorithm>

#include "index/key.hpp"
#include "index/page_reader.hpp"

namespace tstore::index {
namespace {

std::size_t page_size_of(Bytes file) {
  constexpr std::size_t least = MetaPage::least_page_size;
  for (std::size_t at = 0; at <= 8 * least && at + least <= file.size(); at = std::max(2 * at, least)) {
    const auto size = MetaPage(&file[at]).page_size();
    if (size && (at == 0 || at == *size)) return *size;
  }
  return least;
}

bool holds_text(Bytes bytes, std::string_view text) { return text_of(bytes).find(text) != std::string_view::npos; }

template <class Record>
std::optional<Record> header_record(const Pages& pages, const Tables& tables) try {
  PageCursor cursor(pages, tables[Table::header]);
  if (!cursor.seek(Record::key)) return std::nullopt;
  const auto entry = checked_entry(Table::header, Record::key, cursor.node().value);
  return entry ? std::optional(decode<Record>(entry->value)) : std::nullopt;
} catch (const BadPage&) {
  return std::nullopt;
}

std::uint64_t last_logged_generation(const Pages& pages, const Tables& tables) try {
  PageCursor cursor(pages, tables[Table::log]);
  const auto entry = cursor.last() ? checked_entry(Table::log, cursor.node().key, cursor.node().value) : std::nullopt;
  return entry ? leading_number(entry->key) : 0;
} catch (const BadPage&) {
  return 0;
}

}  // namespace

Salvage::Salvage(Bytes file) : pages_{file, page_size_of(file)} {
  int sound_metas = 0;
  for (std::uint64_t number = 0; number < std::min<std::uint64_t>(2, pages_.count()); ++number) {
    try {
      const MetaPage meta(&file[number * pages_.page_size]);
      if (meta.page_size()) newest_id_ = std::max(newest_id_, meta.id());
      sound_metas += consider(meta.tables(), meta) ? 1 : 0;
    } catch (const BadPage&) {  // NOLINT(bugprone-empty-catch): the search below stands in for it.
    }
  }
  // The table of tables is one leaf, so any such leaf may be the one that a lost meta page led to.
  for (std::uint64_t number = 2; sound_metas < 2 && number < pages_.count(); ++number) {
    if (holds_text(file.subspan(number * pages_.page_size, pages_.page_size), "released"))
      consider({.root = number, .depth = 1, .kind = Tree::Kind::tables}, std::nullopt);
  }
}

bool Salvage::consider(const Tree& tables, std::optional<MetaPage> meta) {
  Commit commit{.meta = meta};
  try {
    commit.tables = Tables::read(pages_, tables);
  } catch (const BadPage&) {
    return false;
  }
  commit.position = header_record<JournalPosition>(pages_, *commit.tables);
  const Header header = header_record<Header>(pages_, *commit.tables).value_or(Header{.next_id = 0});
  // The log is a second witness to the generation, in case the header's page is the damaged one.
  commit.order = {std::max(header.generation, last_logged_generation(pages_, *commit.tables)),
                  commit.position ? commit.position->sequence : 0, header.next_id + header.removals,
                  meta ? 1 + meta->id() : 0};
  if (!commit_.tables || commit.order > commit_.order) commit_ = commit;
  return true;
}

void Salvage::visit_reachable(Visitor visit) {
  pages_in_use_ = pages_;
  try {
    const auto& meta = commit_.meta;
    require_sound(meta && is_plausible_page_count(meta->page_count(), pages_.page_size, pages_.bytes.size()));
    free_ = read_free_list(pages_, meta->free_list(), std::max(meta->page_count(), pages_.count()), meta->id());
    pages_in_use_.free = &free_;
  } catch (const BadPage&) {  // NOLINT(bugprone-empty-catch): it only helps to tell a stale page from a live one.
  }
  walk_.emplace(pages_in_use_);
  for (std::size_t number = 0; number < table_count; ++number) {
    const auto table = static_cast<Table>(number);
    const bool is_known =
        commit_.tables && (number < tables_in_format_1 || commit_.tables->has_all || !commit_.position);
    is_known ? walk_table(table, visit) : gaps_[number].push_back({});
  }
}

void Salvage::walk_table(Table table, Visitor visit) {
  std::vector<Gap>& gaps = gaps_[static_cast<std::size_t>(table)];
  std::string_view last_key;
  bool in_gap = false;
  const auto open_gap = [&] {
    if (!std::exchange(in_gap, true)) gaps.push_back({std::string(last_key)});
  };
  const auto visit_leaf = [&](const Page& leaf) {
    for (std::size_t index = 0; index < leaf.size(); ++index) {
      const Node node = leaf.node(index);
      const auto entry = checked_entry(table, node.key, node.value);
      if (!entry) {
        open_gap();
        continue;
      }
      if (std::exchange(in_gap, false)) gaps.back().before = entry->key;
      last_key = entry->key;
      visit(table, *entry);
    }
  };
  walk_->walk((*commit_.tables)[table], visit_leaf, open_gap);
}

bool Salvage::is_lost(Table table, std::string_view key) const {
  const std::vector<Gap>& gaps = gaps_[static_cast<std::size_t>(table)];
  const auto gap = std::ranges::partition_point(gaps, [&](const Gap& gap) { return gap.before && *gap.before <= key; });
  return gap != gaps.end() && gap->after < key;
}

bool Salvage::has_lost(Table table, std::string_view prefix) const {
  const std::vector<Gap>& gaps = gaps_[static_cast<std::size_t>(table)];
  const auto gap =
      std::ranges::partition_point(gaps, [&](const Gap& gap) { return gap.before && *gap.before <= prefix; });
  return gap != gaps.end() && (gap->after < prefix || gap->after.starts_with(prefix));
}

void Salvage::visit_leftovers(Visitor visit) const {
  if (std::ranges::all_of(gaps_, &std::vector<Gap>::empty)) return;
  for (std::uint64_t page = 2; page < pages_.count(); ++page) {
    if (!walk_->is_claimed(page)) visit_leftovers_in(page, visit);
  }
}

// Only an entry's checksum tells which table it belongs to.
void Salvage::visit_leftovers_in(std::uint64_t page, Visitor visit) const {
  for (std::size_t offset = 0; offset < pages_.page_size; offset += 2) {
    const auto node = Page::guess_node(pages_, page, offset);
    for (std::size_t number = 0; node && number < table_count; ++number) {
      const auto table = static_cast<Table>(number);
      if (!is_lost(table, node->key)) continue;
      if (const auto entry = checked_entry(table, node->key, node->value)) visit(table, *entry);
    }
  }
}

}  // namespace tstore::index
