#include "store/maintenance/usage.hpp"

#include "store/generations/pin.hpp"
#include "store/generations/record_users.hpp"
#include "store/maintenance/reclaimer.hpp"

namespace tstore {
namespace {

using index::Table;

std::uint64_t disk_bytes(const Path& path) { return status_of(path).value_or(FileStatus{}).disk_bytes; }

/// Constant tensors may share a file, which then counts for the first that asks.
class FileSizes {
 public:
  std::uint64_t count(const Path& path) {
    const FileStatus file = status_of(path).value_or(FileStatus{});
    return file.links <= 1 || counted_.insert(file.identity.inode).second ? file.disk_bytes : 0;
  }

 private:
  std::set<std::uint64_t> counted_;
};

/// With `only_unshared`, leaves out the files that have another name too.
std::uint64_t own_bytes_below(const Path& folder, bool only_unshared) {
  std::uint64_t bytes = 0;
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    const FileStatus file = status_of(entry->path()).value_or(FileStatus{});
    if (!only_unshared || file.links == 1) bytes += file.disk_bytes;
  }
  return bytes;
}

/// The chunks of a deleted tensor appear to live until the reclaimer has come to them.
Generation death_of(const index::Transaction& transaction, const index::Version& chunk) {
  if (chunk.death != index::never) return chunk.death;
  const auto dropped = transaction.get(Table::dropped, index::number_key(index::leading_number(chunk.key)));
  return dropped ? index::decode<index::Dropped>(*dropped).death : index::never;
}

/// Charges each record and mapped file to the newest generation that needs it.
class Ledger {
 public:
  explicit Ledger(Connection& connection)
      : connection_(connection), store_(connection.store()), pin_(Pin::newest(store_)) {
    for (const Generation pin : pinned_generations(store_, pin_.generation)) holders_[pin];
    for (const auto& [generation, tag] : tags_by_generation(store_)) {
      if (generation < pin_.generation) holders_[generation].tags.push_back(tag);
      if (generation == pin_.generation) newest_copies_.tags.push_back(tag);
    }
    holders_[pin_.generation];
    charge_records();
    charge_mapped_files(Table::tensors);
    charge_mapped_files(Table::copies);
    std::ranges::stable_sort(files_, std::greater(), [](const auto& file) { return file.generation; });
    FileSizes sizes;
    for (const auto& [generation, holder, id] : files_)
      holder->bytes += sizes.count(store_.folder.file(DataFile::mapped, id));
  }

  [[nodiscard]] Usage usage() const {
    Usage usage;
    for (auto [generation, held] : holders_) {
      (generation == pin_.generation ? usage.live_bytes : usage.held_bytes) += held.bytes;
      held.generation = generation;
      if (generation != pin_.generation) usage.held.push_back(std::move(held));
    }
    usage.held_bytes += newest_copies_.bytes;
    if (newest_copies_.bytes > 0) usage.held.push_back(newest_copies_);
    return usage;
  }

 private:
  void charge_records() {
    for (std::optional<std::string> next = ""; next; connection_.check_interrupt()) {
      const IndexRead read(store_);
      std::set<index::Address> charged;
      next = visit_some_users(read.transaction, {}, *next, [&](const RecordUser& user) {
        Usage::Held* holder = newest_holder(user.birth, death_of(read.transaction, user));
        if (holder != nullptr && charged.insert(user.address).second) holder->bytes += user.address.size;
      });
    }
  }

  void charge_mapped_files(Table table) {
    std::string charged;
    for (std::optional<std::string> next = ""; next; connection_.check_interrupt()) {
      next = visit_some_versions(IndexRead(store_).transaction, table, {}, *next, index::versions_per_read,
                                 [&](const index::Version& version) {
                                   Usage::Held* holder = table == Table::copies && version.birth == pin_.generation
                                                             ? &newest_copies_
                                                             : newest_holder(version.birth, version.death);
                                   if (holder == nullptr || charged == version.key) return;
                                   charged = version.key;
                                   if (has_file(table, version))
                                     files_.push_back({version.death, holder, index::leading_number(version.key)});
                                 });
    }
  }

  Usage::Held* newest_holder(Generation birth, Generation death) {
    const auto holder = std::make_reverse_iterator(holders_.lower_bound(death));
    return holder != holders_.rend() && holder->first >= birth ? &holder->second : nullptr;
  }

  static bool has_file(Table table, const index::Version& version) {
    return table == Table::copies
               ? index::decode<index::Copy>(version.record).file == index::leading_number(version.key)
               : static_cast<Storage>(index::decode<index::Tensor>(version.record).storage) == Storage::mapped;
  }

  struct UsedFile {
    /// The first that no longer needs it.
    Generation generation;
    Usage::Held* holder;
    Id id;
  };

  Connection& connection_;
  SharedStore& store_;
  const Pin pin_;
  std::map<Generation, Usage::Held> holders_;
  /// What only the tags of the newest generation need.
  Usage::Held newest_copies_{pin_.generation};
  std::vector<UsedFile> files_;
};

}  // namespace

Usage measure_usage(Connection& connection) {
  const Folder& folder = connection.store().folder;
  connection.store().background.wait_for_own([&] { connection.check_interrupt(); });
  Usage usage = Ledger(connection).usage();
  std::uint64_t data_bytes = 0;
  FileSizes sizes;
  for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
    for (const Id id : folder.list(kind)) data_bytes += sizes.count(folder.file(kind, id));
  }
  usage.dead_bytes = data_bytes - std::min(data_bytes, usage.live_bytes + usage.held_bytes);
  for (const std::string& name : list_folder(folder.path())) usage.index_bytes += disk_bytes(folder.path() / name);
  usage.index_bytes += own_bytes_below(connection.store().database.journal.path(), false) +
                       own_bytes_below(folder.lost(), true) + own_bytes_below(folder.remotes(), true);
  return usage;
}

}  // namespace tstore
