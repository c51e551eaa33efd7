#include "index/versions.hpp"

namespace tstore::index {
namespace {

constexpr std::size_t number_bytes = sizeof(std::uint64_t);

// Inverted and high byte first, so that the newest sorts first. Applying it twice gives the birth back.
std::uint64_t flip(std::uint64_t birth) { return __builtin_bswap64(~birth); }

}  // namespace

std::string stored_key_of(std::string_view key, std::uint64_t birth) {
  return WireWriter().raw(bytes_of(key)).field(flip(birth)).finish();
}

std::string stored_value_of(std::uint64_t death, std::string_view record) {
  return WireWriter().field(death).raw(bytes_of(record)).finish();
}

Version::Version(const Entry& entry) : stored_key(entry.key) {
  if (entry.key.size() <= number_bytes || entry.value.size() < number_bytes) fail<Corrupt>("the index is damaged");
  key = entry.key.substr(0, entry.key.size() - number_bytes);
  record = entry.value.substr(number_bytes);
  birth = flip(load<std::uint64_t>(&bytes_of(entry.key)[key.size()]));
  death = load<std::uint64_t>(bytes_of(entry.value).data());
}

std::optional<Version> find_version(Cursor& cursor, std::string_view key, std::uint64_t generation) {
  std::array<std::byte, 512> wanted;
  if (key.size() + number_bytes >= wanted.size()) return std::nullopt;
  std::memcpy(wanted.data(), key.data(), key.size());
  store_at(&wanted[key.size()], flip(generation));
  const std::string_view stored_key = text_of(Bytes(wanted).first(key.size() + number_bytes));
  std::optional<Version> found;
  cursor.seek(stored_key, [&](const Entry& entry) {
    if (const Version version(entry); version.key == key && version.visible_at(generation)) found = version;
    return found.has_value();
  });
  return found;
}

std::optional<Version> find_version(const Transaction& transaction, Table table, std::string_view key,
                                    std::uint64_t generation) {
  Cursor cursor(transaction, table);
  return find_version(cursor, key, generation);
}

void for_each_version(const Transaction& transaction, Table table, std::string_view prefix,
                      FunctionRef<void(const Version&)> visit) {
  visit_some_versions(transaction, table, prefix, prefix, std::numeric_limits<std::size_t>::max(), visit);
}

void for_each_visible(const Transaction& transaction, Table table, std::string_view prefix, std::uint64_t generation,
                      FunctionRef<void(const Version&)> visit) {
  Cursor cursor(transaction, table);
  for (auto entry = cursor.seek(prefix); entry && entry->key.starts_with(prefix);) {
    const Version version(*entry);
    const std::string key(version.key);
    if (version.birth > generation) {
      entry = cursor.seek(stored_key_of(key, generation));
      continue;
    }
    if (version.visible_at(generation)) visit(version);
    entry = cursor.next();
    if (entry && entry->key.starts_with(key)) entry = cursor.seek(stored_key_of(key, 0) + '\0');
  }
}

std::optional<std::string> visit_some_versions(const Transaction& transaction, Table table, std::string_view prefix,
                                               std::string_view from, std::size_t limit,
                                               FunctionRef<void(const Version&)> visit) {
  Cursor cursor(transaction, table);
  std::string last_key;
  std::size_t visited = 0;
  for (auto entry = cursor.seek(std::max(prefix, from)); entry && entry->key.starts_with(prefix);
       entry = cursor.next()) {
    const Version version(*entry);
    if (visited++ >= limit && version.key != last_key) return std::string(version.key);
    if (visited >= limit) last_key = version.key;
    visit(version);
  }
  return std::nullopt;
}

std::size_t count_living(const Transaction& transaction, Table table) {
  std::size_t living = transaction.count(table);
  for (const Table queue : {Table::retired, Table::held}) {
    Cursor cursor(transaction, queue);
    for (auto entry = cursor.seek({}); entry;) {
      const std::uint64_t generation = leading_number(entry->key);
      transaction.scan(queue, QueuedVersion{generation, table}.key(), [&](const Entry&) {
        --living;
        return true;
      });
      entry = cursor.seek(number_key(generation + 1));
    }
  }
  return living;
}

std::optional<std::string> retire(Transaction& transaction, Table table, std::string_view key, std::uint64_t death,
                                  std::optional<std::uint64_t> holder) {
  const auto living = find_version(transaction, table, key, death);
  if (!living) return std::nullopt;
  std::string record(living->record);
  const bool is_held = holder && *holder >= living->birth;
  const QueuedVersion queued{is_held ? *holder : death, table, std::string(living->stored_key)};
  if (living->birth == death) {
    transaction.erase(table, queued.stored_key);  // No generation ever saw it.
  } else {
    rewrite_version(transaction, table, queued.stored_key, death, record);
    transaction.put(is_held ? Table::held : Table::retired, queued.key(), {});
  }
  return record;
}

std::optional<std::string> publish(Transaction& transaction, Table table, std::string_view key, std::uint64_t birth,
                                   std::string_view record) {
  auto replaced = retire(transaction, table, key, birth);
  add_version(transaction, table, key, birth, record);
  return replaced;
}

void add_version(Transaction& transaction, Table table, std::string_view key, std::uint64_t birth,
                 std::string_view record) {
  rewrite_version(transaction, table, stored_key_of(key, birth), never, record);
}

void rewrite_version(Transaction& transaction, Table table, std::string_view stored_key, std::uint64_t death,
                     std::string_view record) {
  transaction.put(table, stored_key, stored_value_of(death, record));
}

QueuedVersion QueuedVersion::parse(std::string_view key) {
  const std::uint64_t generation = take_number(key);
  const std::uint64_t table = take_number(key);
  if (table >= table_count || !is_versioned(static_cast<Table>(table))) fail<Corrupt>("a key in the index is damaged");
  return {generation, static_cast<Table>(table), std::string(key)};
}

std::string QueuedVersion::key() const {
  return number_key(generation) + number_key(static_cast<std::uint64_t>(table)) + stored_key;
}

}  // namespace tstore::index
