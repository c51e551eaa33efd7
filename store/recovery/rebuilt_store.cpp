#include "store/recovery/rebuilt_store.hpp"

#include "index/salvage.hpp"
#include "mmap/base/machine.hpp"
#include "mmap/filesystem.hpp"
#include "store/generations/index_read.hpp"
#include "store/maintenance/sweeper.hpp"
#include "store/maintenance/tally.hpp"
#include "store/recovery/derive.hpp"

namespace tstore {
namespace {

constexpr std::uint64_t skipped_after_loss = 1'000'000;

index::JournalFolder journal_of(const Folder& folder) {
  return index::JournalFolder(index::Database::file_in(folder.path()));
}

std::unique_ptr<Mapping> map_if_there(const Path& path) {
  const auto file = open_if_there(path, File::Access::read);
  const std::uint64_t size = file ? file->status().size : 0;
  return size == 0 ? nullptr : std::make_unique<Mapping>(*file, size, Mapping::Access::read);
}

Generation generation_after(const index::JournalRun& run, const index::JournalFolder& journal) {
  Generation generation = 0;
  const auto note_header = [&](const index::Change& change) {
    if (change.table == index::Table::header && change.key == index::Header::key && change.value)
      generation = index::decode<index::Header>(*change.value).generation;
  };
  run.replay(journal, note_header, [](std::uint64_t) {});
  return generation;
}

bool is_as_new_as(const index::JournalRun& run, const index::JournalFolder& journal, const index::Salvage& pages) {
  if (pages.position()) return run.sequence >= pages.position()->sequence;
  return run.ends_cleanly || generation_after(run, journal) >= pages.generation();
}

}  // namespace

/// How far the new index can be trusted to be the last one.
struct RebuiltStore::Source {
  std::uint64_t sequence = 0;
  /// Whatever the files show.
  bool may_lack_commits = false;
  /// If the files hold anything unexplained. Otherwise that is what killed writers left.
  bool may_lack_data = false;
};

RebuiltStore::Place::Place(Path path) : path(std::move(path)) {
  std::filesystem::remove_all(this->path);
  make_folder(this->path);
  std::error_code unsupported;
  std::filesystem::permissions(this->path, std::filesystem::perms::owner_all, unsupported);
}

RebuiltStore::Place::~Place() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

RebuiltStore::RebuiltStore(const Folder& damaged, const std::optional<FormatFile>& format, const Path& place,
                           const RepairOptions& options)
    : format(format ? *format : FormatFile::for_new_store(true)), damaged_(damaged), place_(place) {
  index::Builder index(path());
  const Source source = fill(index, format ? std::optional(format->short_id()) : std::nullopt, options);
  account_for_files(index, source);
  // Past all of the old journal, which the next write then leaves behind.
  const std::vector<std::uint64_t> logs = journal_of(damaged).numbers();
  const index::JournalPosition position{
      .store = this->format.short_id(), .sequence = source.sequence + 1, .log = logs.empty() ? 0 : logs.back()};
  index.put(index::Table::header, index::JournalPosition::key, index::encode(position));
  index.finish();

  const Folder folder(path());
  static_cast<void>(File::open_or_create(folder.locks()));
  for (const DataFile kind : {DataFile::segment, DataFile::mapped})
    std::filesystem::create_directory_symlink(damaged.subfolder(kind), folder.subfolder(kind));
}

std::shared_ptr<Connection> RebuiltStore::open(const RepairOptions& options) const {
  return std::make_shared<Connection>(SharedStore::open(Folder(path()), format),
                                      OpenOptions{.cache_bytes = 0, .check_interrupt = options.check_interrupt});
}

RebuiltStore::Source RebuiltStore::fill(index::Builder& index, std::optional<std::uint64_t> store_id,
                                        const RepairOptions& options) {
  const auto check_interrupt = [&] {
    if (options.check_interrupt) options.check_interrupt();
  };
  const auto run = index::JournalRun::find(journal_of(damaged_), store_id);
  const auto old_index = map_if_there(index::Database::file_in(damaged_.path()));
  std::optional<index::Salvage> pages(std::in_place, old_index ? Bytes(old_index->bytes()) : Bytes());
  if (pages->position() && store_id && pages->position()->store != store_id) pages.emplace(Bytes());
  const std::uint64_t last_in_pages = pages->position() ? pages->position()->sequence : 0;

  if (run && is_as_new_as(*run, journal_of(damaged_), *pages)) {
    Tally tally(options.progress, run->bytes);
    const auto apply = [&](const index::Change& change) {
      change.value ? index.put(change.table, change.key, *change.value) : index.erase(change.table, change.key);
    };
    run->replay(journal_of(damaged_), apply, [&](std::uint64_t bytes) {
      check_interrupt();
      tally.add(bytes);
    });
    const bool is_confirmed = pages->is_vouched_for() && run->sequence == last_in_pages;
    return {run->sequence, !run->ends_cleanly && !is_confirmed,
            !run->ends_cleanly || (!is_confirmed && run->boot != this_boot())};
  }

  const Place workshop(path() / "findings");
  Findings findings(*pages, run, damaged_, workshop.path, check_interrupt);
  doubts = derive_index(findings, damaged_, index, check_interrupt);
  if (findings.header().generation == 0 && !pages->is_vouched_for())
    doubts = {{.cause = "neither the index nor a journal is left, and data files do not say what they hold"}};
  const bool is_behind_journal = pages->position() && journal_of(damaged_).is_ahead_of(*pages->position());
  return {std::max(last_in_pages, run ? run->sequence : 0), !pages->is_vouched_for() || is_behind_journal};
}

void RebuiltStore::account_for_files(index::Builder& index, const Source& source) {
  index::Header header = read_header(index.contents());
  const Id first_unreserved = header.next_id;
  for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
    for (const Id id : damaged_.list(kind)) {
      header.next_id = std::max(header.next_id, id + 1);
      const FileStatus file = status_of(damaged_.file(kind, id)).value_or(FileStatus{});
      auto segment = kind == DataFile::segment ? find_segment(index.contents(), id) : std::nullopt;
      const bool has_more = segment
                                ? file.size > (doubts.empty() ? segment->end : segment->live)
                                : !is_needed(index.contents(), kind, id) || has_tail(index.contents(), kind, id, file);
      if (has_more) unexplained.emplace_back(kind, id);
      if (!segment || file.size <= segment->end) continue;
      // Or the next sweep would punch the rest out, and from the link in lost/ too.
      header.segment_bytes += file.size - std::exchange(segment->end, file.size);
      index.put(index::Table::segments, index::number_key(id), index::encode(*segment));
    }
  }
  if (source.may_lack_commits || (source.may_lack_data && !unexplained.empty()) || header.next_id > first_unreserved) {
    doubts.push_back({.cause = fmt::format("any commits after generation {} are lost", header.generation)});
  }
  if (!doubts.empty()) {
    // Other programs name what they have computed by its generation, and lost commits may have had IDs.
    header.floor = header.generation += skipped_after_loss;
    header.next_id += skipped_after_loss;
  }
  index.put(index::Table::header, index::Header::key, index::encode(header));
}

std::optional<FormatFile> find_format(const Folder& folder) try { return folder.open({}); } catch (const Corrupt&) {
  return std::nullopt;
}

Stillness::Stillness(const Folder& folder, const std::function<void()>& check_interrupt) {
  if (!status_of(folder.locks())) return;
  const auto locks =
      std::make_shared<LockTable>(folder.locks(), File::Access::read, network_filesystem(folder.path()).has_value());
  files = locks->share(lock_byte::backup);
  const auto keep_writers_out = [&] {
    commits = locks->try_lock(lock_byte::commit, LockKind::shared);
    return static_cast<bool>(commits);
  };
  if (!Patience{.check_interrupt = check_interrupt}.wait_until(keep_writers_out))
    fail<Busy>("a writer has not finished its commit; resume or end it, and try again");
}

}  // namespace tstore
