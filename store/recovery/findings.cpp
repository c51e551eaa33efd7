#include "store/recovery/findings.hpp"

#include "mmap/paging.hpp"
#include "store/chunked/chunk_record.hpp"

namespace tstore {
namespace {

using index::Table;

constexpr std::size_t entries_per_interrupt_check = 4096;

bool is_primary(Table table) {
  return index::is_versioned(table) || table == Table::header || table == Table::tags || table == Table::tagged ||
         table == Table::log;
}

/// Drops each guess that a sure version rules out, and ends each version where the next begins.
void reconcile(std::vector<Findings::Version>& newest_first) {
  Generation sure_until = 0;
  for (auto version = newest_first.rbegin(); version != newest_first.rend(); ++version) {
    if (!version->is_guess) sure_until = version->death;
    if (version->is_guess && version->birth < sure_until) version->death = 0;
  }
  std::erase_if(newest_first, [](const Findings::Version& version) { return version.death == 0; });
  for (std::size_t i = 1; i < newest_first.size(); ++i)
    newest_first[i].death = std::min(newest_first[i].death, newest_first[i - 1].birth);
}

}  // namespace

Findings::Findings(index::Salvage& salvage, const std::optional<index::JournalRun>& journal, const Folder& store,
                   const Path& place, FunctionRef<void()> check_interrupt)
    : salvage(salvage), store_(store), index_(place) {
  std::size_t entries = 0;
  const auto now_and_then = [&] {
    if (++entries % entries_per_interrupt_check == 0) check_interrupt();
  };
  salvage.visit_reachable([&](Table table, const index::Entry& entry) {
    take(table, entry);
    now_and_then();
  });
  if (journal) {
    const auto fill_gaps = [&](const index::Change& change) {
      if (!is_primary(change.table) || !salvage.is_lost(change.table, change.key)) return;
      change.value ? take(change.table, {change.key, *change.value}) : index_.erase(change.table, change.key);
    };
    journal->replay(index::JournalFolder(index::Database::file_in(store.path())), fill_gaps,
                    [&](std::uint64_t) { check_interrupt(); });
  }
  salvage.visit_leftovers([&](Table table, const index::Entry& entry) {
    consider(table, entry);
    now_and_then();
  });
}

void Findings::take(Table table, const index::Entry& entry) {
  if (!is_primary(table)) return;
  if (table == Table::header) {
    if (entry.key != index::Header::key) return;
    const auto found = index::decode<index::Header>(entry.value);
    header_.generation = std::max(header_.generation, found.generation);
    header_.next_id = std::max(header_.next_id, found.next_id);
    header_.removals = std::max(header_.removals, found.removals);
    header_.unsynced_boot = std::max(header_.unsynced_boot, found.unsynced_boot);
    return;
  }
  // These tell the generation too, in case the header is lost.
  if (table == Table::log && !salvage.is_lost(table, entry.key))
    header_.generation = std::max(header_.generation, index::leading_number(entry.key));
  if (table == Table::tensors && !salvage.is_lost(table, entry.key))
    header_.generation = std::max(header_.generation, index::Version(entry).birth);
  index_.put(table, entry.key, entry.value);
}

// Of two copies of a version, the one that has died is the later. A chunk's may also point where its record once was.
void Findings::consider(Table table, const index::Entry& entry) {
  if (!is_primary(table)) return;
  if (index::is_versioned(table)) {
    const index::Version version(entry);
    if (table == Table::chunks && !is_intact(version.key, index::decode<index::Address>(version.record))) return;
    if (const auto value = entries().get(table, entry.key)) {
      const index::Version known({entry.key, *value});
      const bool is_usable =
          table != Table::chunks || is_intact(known.key, index::decode<index::Address>(known.record));
      if (is_usable && known.death <= version.death) return;
    }
  }
  take(table, entry);
}

bool Findings::is_intact(std::string_view key, const index::Address& address) try {
  const FileMaps::Mapped segment = maps_.get(DataFile::segment, address.segment, address.offset + address.size);
  if (!segment.mapping || address.offset + address.size > segment.size) return false;
  ChunkFormat::check(key, segment.mapping->bytes().subspan(address.offset, address.size));
  return true;
} catch (const Corrupt&) {
  return false;
}

void Findings::for_each_key(Table table, std::string_view prefix,
                            FunctionRef<void(std::span<const Version>)> visit) const {
  std::vector<Version> versions;
  const auto finish_key = [&] {
    reconcile(versions);
    if (!versions.empty()) visit(versions);
    versions.clear();
  };
  for_each_version(entries(), table, prefix, [&](const index::Version& version) {
    if (!versions.empty() && versions[0].key != version.key) finish_key();
    // What happened later belongs to a commit that was never made.
    if (version.birth > header_.generation) return;
    versions.push_back({std::string(version.key), version.birth,
                        version.death > header_.generation ? index::never : version.death, std::string(version.record),
                        salvage.is_lost(table, version.stored_key)});
  });
  finish_key();
}

std::map<std::string, index::Address> Findings::search_segments(FunctionRef<void()> check_interrupt) {
  std::map<std::string, index::Address> found;
  if (!salvage.has_lost(Table::chunks)) return found;
  std::vector<Id> ids = store_.list(DataFile::segment);
  std::ranges::sort(ids);
  for (const Id id : ids) {
    check_interrupt();
    const std::uint64_t size = status_of(store_.file(DataFile::segment, id)).value_or(FileStatus{}).size;
    const FileMaps::Mapped segment = maps_.get(DataFile::segment, id, size);
    for (std::uint64_t offset = 0; offset < segment.size;) {
      const auto record = RecordHeader::parse(segment.mapping->bytes().first(segment.size).subspan(offset));
      if (record && salvage.has_lost(Table::chunks, record->key) && is_intact(record->key, {id, offset, record->size}))
        found[std::string(record->key)] = {id, offset, record->size};
      offset = record ? offset + record->size : next_page(offset + 1);
    }
  }
  return found;
}

}  // namespace tstore
