#include "store/generations/changes.hpp"

#include "store/generations/index_read.hpp"
#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

using index::Table;

constexpr int tries_between_commits = 3;
constexpr std::int64_t least_lookups = 1024;

}  // namespace

ChangeSearch::ChangeSearch(Connection& connection, Generation earlier, Generation later)
    : connection_(connection), earlier_(earlier), later_(later), logged_(read_log()) {}

// Every version that has died and is still needed is in a queue of the reclaimer, under a generation that leads its
// key.
bool ChangeSearch::for_each_replaced(Table table, const std::string& prefix,
                                     FunctionRef<void(std::string_view)> visit) const {
  const std::string no_record = index::stored_value_of(index::never, {});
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
                                const index::Version version({stored_key, no_record});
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

ChangeSearch::Logged ChangeSearch::read_log() const {
  Logged logged;
  const IndexRead read(connection_.store(), later_);
  for (Generation generation = later_; generation > earlier_; --generation) {
    const auto stored = read.transaction.get(Table::log, index::number_key(generation));
    if (!stored) return logged;
    auto commit = index::decode<index::Commit>(*stored);
    logged.lacks_names |= commit.omitted_changes > 0;
    for (auto& [action, name, region] : commit.changes) {
      logged.lacks_names |= action == "restore";
      logged.has_renames |= action == "rename";
      std::set<std::string>& regions = logged.regions[name];
      if (!region.empty()) regions.insert(std::move(region));
    }
  }
  logged.has_all_commits = true;
  return logged;
}

std::set<Id> ChangeSearch::tensors() const {
  std::set<Id> found;
  const auto add = [&](std::string_view key) { found.insert(index::leading_number(key)); };
  for (const auto& [name, regions] : logged_.regions) {
    for (const Generation generation : {earlier_, later_}) {
      const IndexRead read(connection_.store(), generation);
      if (const auto named =
              index::find_record<index::Name>(read.transaction, Table::names, index::name_key(name), generation))
        found.insert(named->tensor);
    }
  }
  // The log gives only the new name of a tensor that was renamed, and it may have been deleted since.
  if (!logged_.has_all_commits || logged_.lacks_names ||
      (logged_.has_renames && !for_each_replaced(Table::tensors, {}, add)))
    scan(Table::tensors, {}, {}, add);
  return found;
}

void ChangeSearch::for_each_logged_chunk(const Descriptor& tensor, FunctionRef<void(std::string_view)> visit) const {
  const auto logged = logged_.regions.find(tensor.name);
  if (logged == logged_.regions.end()) return;
  // More lookups than the tensor has chunks would cost more than going through those.
  auto lookups_left =
      static_cast<std::int64_t>(tensor.stored_bytes / byte_count(tensor.chunks, item_size(tensor.dtype)));
  lookups_left = std::max(lookups_left, least_lookups);
  const std::size_t rank = tensor.shape.size() - (tensor.is_ragged() ? 1 : 0);
  for (const std::string& packed : logged->second) {
    // Another tensor may have had the name.
    if (packed.size() != 2 * rank * sizeof(std::int64_t)) continue;
    WireReader numbers(bytes_of(packed), "a region in the log");
    Shape first = Shape::filled(tensor.shape.size(), 0);
    Shape counts = Shape::filled(tensor.shape.size(), 1);
    for (std::size_t axis = 0; axis < rank; ++axis) first[axis] = numbers.field<std::int64_t>();
    for (std::size_t axis = 0; axis < rank; ++axis) {
      const std::int64_t end = divide_up(first[axis] + numbers.field<std::int64_t>(), tensor.chunks[axis]);
      first[axis] /= tensor.chunks[axis];
      counts[axis] = end - first[axis];
    }
    const std::int64_t count = element_count(counts);
    if (count == 0 || count > lookups_left) continue;
    lookups_left -= count;
    Shape position = Shape::filled(counts.size(), 0);
    do {
      Shape coordinates = position;
      std::ranges::transform(position, first, coordinates.begin(), std::plus());
      visit(index::chunk_key(tensor.id, coordinates));
    } while (advance(position, counts));
  }
}

// The chunks that replaced others, and those in new rows, are found directly. Any other that is new would show in the
// tensor's stored size. It is then looked for where the log says that commits wrote, and only after that among all.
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
  for_each_logged_chunk(after, add);
  if (has_replaced && drop_equal() == after.stored_bytes) return keys;
  scan(Table::chunks, prefix, prefix, add);
  drop_equal();
  return keys;
}

}  // namespace tstore
