#include "store/generations/changes.hpp"

#include "store/generations/index_read.hpp"

namespace tstore {
namespace {

using index::Table;

constexpr int tries_between_commits = 3;

}  // namespace

ChangeSearch::ChangeSearch(Connection& connection, Generation earlier, Generation later)
    : connection_(connection), earlier_(earlier), later_(later) {}

// Every version that has died and is still needed is in a queue of the reclaimer, under a generation that leads its
// key.
bool ChangeSearch::for_each_replaced(Table table, const std::string& prefix,
                                     FunctionRef<void(std::string_view)> visit) const {
  for (int tries = 0; tries < tries_between_commits; ++tries) {
    connection_.check_interrupt();
    const IndexRead read(connection_.store(), earlier_);
    for (const Table queue : {Table::retired, Table::held}) {
      index::Cursor cursor(read.transaction, queue);
      for (Generation generation = 0; generation <= later_; ++generation) {
        const auto first = cursor.seek(index::number_key(generation));
        if (!first) break;
        generation = index::leading_number(first->key);
        read.transaction.scan(queue, index::QueuedVersion{generation, table, prefix}.key(),
                              [&](const index::Entry& entry) {
                                const std::string stored_key = index::QueuedVersion::parse(entry.key).stored_key;
                                const index::Version version({stored_key, index::stored_value_of(index::never, {})});
                                if (version.birth <= earlier_) visit(version.key);
                                return true;
                              });
      }
    }
    if (read.is_at_header()) return true;
  }
  return false;
}

void ChangeSearch::scan(Table table, const std::string& prefix, const std::string& from,
                        FunctionRef<void(std::string_view)> visit) const {
  for (std::optional next = from; next; connection_.check_interrupt()) {
    next = visit_some_versions(IndexRead(connection_.store(), earlier_).transaction, table, prefix, *next,
                               index::versions_per_read, [&](const index::Version& version) {
                                 if (version.visible_at(earlier_) != version.visible_at(later_)) visit(version.key);
                               });
  }
}

/// Returns false unless the log names every change between the two.
bool ChangeSearch::add_logged(std::set<Id>& tensors) const {
  const IndexRead read(connection_.store(), later_);
  for (Generation generation = earlier_ + 1; generation <= later_; ++generation) {
    const auto stored = read.transaction.get(Table::log, index::number_key(generation));
    if (!stored) return false;
    const auto commit = index::decode<index::Commit>(*stored);
    if (commit.omitted_changes > 0) return false;
    for (const auto& [action, name, region] : commit.changes) {
      if (action == "restore") return false;
      if (const auto named =
              index::find_record<index::Name>(read.transaction, Table::names, index::name_key(name), later_))
        tensors.insert(named->tensor);
    }
  }
  return true;
}

std::set<Id> ChangeSearch::tensors() const {
  std::set<Id> found;
  const auto add = [&](std::string_view key) { found.insert(index::leading_number(key)); };
  if (!add_logged(found) || !for_each_replaced(Table::tensors, {}, add)) scan(Table::tensors, {}, {}, add);
  return found;
}

// The chunks that replaced others, and those in new rows, are found directly. Any other that is new would show in the
// tensor's stored size, and only then are all looked at.
std::set<std::string> ChangeSearch::chunks(const Descriptor& before, const Descriptor& after) const {
  const std::string prefix = index::number_key(before.id);
  std::set<std::string> keys;
  const auto add = [&](std::string_view key) { keys.emplace(key); };
  const auto drop_equal = [&] {
    std::uint64_t bytes = before.stored_bytes;
    const IndexRead read(connection_.store(), earlier_);
    std::erase_if(keys, [&](const std::string& key) {
      const auto [old, now] = read.transaction.at_one_moment([&] {
        const auto address_at = [&](Generation generation) {
          return index::find_record<index::Address>(read.transaction, Table::chunks, key, generation)
              .value_or(index::Address{});
        };
        return std::pair(address_at(earlier_), address_at(later_));
      });
      bytes = bytes + now.size - old.size;
      return old == now;
    });
    return bytes;
  };
  const bool has_replaced = for_each_replaced(Table::chunks, prefix, add);
  if (!before.shape.empty() && after.shape[0] > before.shape[0]) {
    const std::int64_t first_new = before.shape[0] / before.chunks[0];
    scan(Table::chunks, prefix, index::chunk_key(before.id, {&first_new, 1}), add);
  }
  if (has_replaced && drop_equal() == after.stored_bytes) return keys;
  scan(Table::chunks, prefix, prefix, add);
  drop_equal();
  return keys;
}

}  // namespace tstore
