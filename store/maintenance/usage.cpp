#include "store/maintenance/usage.hpp"

#include "store/generations/pin.hpp"
#include "store/maintenance/reclaimer.hpp"

namespace tstore {
namespace {

using index::Table;

std::uint64_t disk_bytes(const Path& path) { return status_of(path).value_or(FileStatus{}).disk_bytes; }

/// Charges each record and mapped file to the newest generation that needs it.
class Ledger {
 public:
  explicit Ledger(Connection& connection)
      : connection_(connection), store_(connection.store()), pin_(Pin::newest(store_)) {
    for (const Generation pin : pinned_generations(store_, pin_.generation)) holders_[pin];
    for (const auto& [generation, tag] : tags_by_generation(store_)) {
      if (generation < pin_.generation) holders_[generation].tags.push_back(tag);
    }
    holders_[pin_.generation];
    charge_table(Table::chunks);
    charge_table(Table::tensors);
  }

  [[nodiscard]] Usage usage() const {
    Usage usage;
    for (auto [generation, held] : holders_) {
      (generation == pin_.generation ? usage.live_bytes : usage.held_bytes) += held.bytes;
      held.generation = generation;
      if (generation != pin_.generation) usage.held.push_back(std::move(held));
    }
    return usage;
  }

 private:
  void charge_table(Table table) {
    for (std::optional<std::string> next = ""; next;) {
      connection_.check_interrupt();
      const IndexRead read(store_);
      std::string key;
      // Versions come newest first, and after a restore several share a record.
      std::set<index::Address> charged;
      next = visit_some_versions(
          read.transaction, table, {}, *next, index::versions_per_read, [&](const index::Version& version) {
            if (key != version.key) charged.clear();
            key = version.key;
            const auto address =
                table == Table::chunks ? index::decode<index::Address>(version.record) : index::Address{};
            Usage::Held* holder = newest_holder(read.transaction, table, version);
            if (holder == nullptr || !charged.insert(address).second) return;
            holder->bytes += table == Table::chunks ? address.size : mapped_bytes(version);
          });
    }
  }

  Usage::Held* newest_holder(const index::Transaction& transaction, Table table, const index::Version& version) {
    Generation death = version.death;
    if (table == Table::chunks && death == index::never) {
      const auto dropped = transaction.get(Table::dropped, index::number_key(index::leading_number(version.key)));
      if (dropped) death = index::decode<index::Dropped>(*dropped).death;
    }
    const auto holder = std::make_reverse_iterator(holders_.lower_bound(death));
    return holder != holders_.rend() && holder->first >= version.birth ? &holder->second : nullptr;
  }

  [[nodiscard]] std::uint64_t mapped_bytes(const index::Version& version) const {
    if (static_cast<Storage>(index::decode<index::Tensor>(version.record).storage) != Storage::mapped) return 0;
    return disk_bytes(store_.folder.file(DataFile::mapped, index::leading_number(version.key)));
  }

  Connection& connection_;
  SharedStore& store_;
  const Pin pin_;
  std::map<Generation, Usage::Held> holders_;
};

}  // namespace

Usage measure_usage(Connection& connection) {
  const Folder& folder = connection.store().folder;
  connection.store().background.wait_for_own([&] { connection.check_interrupt(); });
  Usage usage = Ledger(connection).usage();
  std::uint64_t data_bytes = 0;
  for (const DataFile kind : {DataFile::segment, DataFile::mapped}) {
    for (const Id id : folder.list(kind)) data_bytes += disk_bytes(folder.file(kind, id));
  }
  usage.dead_bytes = data_bytes - std::min(data_bytes, usage.live_bytes + usage.held_bytes);
  for (const std::string& name : list_folder(folder.path())) usage.index_bytes += disk_bytes(folder.path() / name);
  return usage;
}

}  // namespace tstore
