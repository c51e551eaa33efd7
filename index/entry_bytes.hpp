// An entry as LMDB holds it: its key, and its value followed by a checksum of both.
#pragma once

#include <optional>

#include "index/table.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/wire.hpp"

namespace tstore::index {

[[nodiscard]] inline std::uint64_t entry_checksum(Table table, std::string_view key, std::string_view value) {
  return checksum(bytes_of(value), checksum(bytes_of(key), static_cast<std::uint64_t>(table)));
}

/// Has passed its checksum, which LMDB lacks.
struct Entry {
  std::string_view key;
  std::string_view value;
};

/// Nothing if it fails its checksum.
[[nodiscard]] inline std::optional<Entry> checked_entry(Table table, std::string_view key, std::string_view stored) {
  if (stored.size() < sizeof(std::uint64_t)) return std::nullopt;
  const std::string_view value = stored.substr(0, stored.size() - sizeof(std::uint64_t));
  if (entry_checksum(table, key, value) != load<std::uint64_t>(&bytes_of(stored)[value.size()])) return std::nullopt;
  return Entry{key, value};
}

}  // namespace tstore::index
