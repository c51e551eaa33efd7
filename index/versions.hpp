// Tables that keep several versions of each key. A version is visible from its birth until its death.
#pragma once

#include <limits>

#include "index/key.hpp"
#include "index/records.hpp"
#include "index/transaction.hpp"

namespace tstore::index {

/// The death of a version that is alive.
inline constexpr std::uint64_t never = std::numeric_limits<std::uint64_t>::max();

/// As a generation, sees the living versions of whichever commit is read.
inline constexpr std::uint64_t now = never - 1;

/// Stored under its key followed by its birth, newest first. The views are valid as an Entry's are.
struct Version {
  explicit Version(const Entry& entry);
  [[nodiscard]] bool visible_at(std::uint64_t generation) const { return birth <= generation && generation < death; }

  std::string_view stored_key;
  std::string_view key;
  std::string_view record;
  std::uint64_t birth;
  std::uint64_t death;
};

[[nodiscard]] std::string stored_key_of(std::string_view key, std::uint64_t birth);
[[nodiscard]] std::string stored_value_of(std::uint64_t death, std::string_view record);

/// The cursor makes lookups of neighbouring keys cheap.
[[nodiscard]] std::optional<Version> find_version(Cursor& cursor, std::string_view key, std::uint64_t generation);
[[nodiscard]] std::optional<Version> find_version(const Transaction& transaction, Table table, std::string_view key,
                                                  std::uint64_t generation);

template <class Record>
[[nodiscard]] std::optional<Record> find_record(const Transaction& transaction, Table table, std::string_view key,
                                                std::uint64_t generation) {
  const auto version = find_version(transaction, table, key, generation);
  return version ? std::optional(decode<Record>(version->record)) : std::nullopt;
}

/// Visits every version of the keys that start with `prefix`. `visit` must not write.
void for_each_version(const Transaction& transaction, Table table, std::string_view prefix,
                      FunctionRef<void(const Version&)> visit);

/// Visits those that the generation sees, in time that does not grow with the number of others.
void for_each_visible(const Transaction& transaction, Table table, std::string_view prefix, std::uint64_t generation,
                      FunctionRef<void(const Version&)> visit);

/// How many versions to take at once from a table of any size.
inline constexpr std::size_t versions_per_read = 16384;

/// Like for_each_version, from the stored key `from` on, and stopping at the first new key after `limit` versions.
/// Returns where to go on, or nothing at the end.
std::optional<std::string> visit_some_versions(const Transaction& transaction, Table table, std::string_view prefix,
                                               std::string_view from, std::size_t limit,
                                               FunctionRef<void(const Version&)> visit);

/// How many keys have a living version, in a table other than `chunks`. It looks only at the dead ones.
/// The answer means nothing if the transaction moved on meanwhile.
[[nodiscard]] std::size_t count_living(const Transaction& transaction, Table table);

/// Ends the life of the key's living version, if it has one, and lists it in Table::retired. Returns its record.
/// `holder` is a kept generation before `death`. A version that it sees goes straight to Table::held.
std::optional<std::string> retire(Transaction& transaction, Table table, std::string_view key, std::uint64_t death,
                                  std::optional<std::uint64_t> holder = {});
/// Retires the living version, returning its record, and adds a new one.
std::optional<std::string> publish(Transaction& transaction, Table table, std::string_view key, std::uint64_t birth,
                                   std::string_view record);
/// publish() for a key that has no living version.
void add_version(Transaction& transaction, Table table, std::string_view key, std::uint64_t birth,
                 std::string_view record);
/// Replaces a version in place.
void rewrite_version(Transaction& transaction, Table table, std::string_view stored_key, std::uint64_t death,
                     std::string_view record);

/// The key of Table::retired (by death) and Table::held (by the generation that needs it).
struct QueuedVersion {
  [[nodiscard]] static QueuedVersion parse(std::string_view key);
  [[nodiscard]] std::string key() const;

  std::uint64_t generation;
  Table table;
  std::string stored_key;
};

}  // namespace tstore::index
