// An entry as LMDB holds it: its key, and its value followed by a checksum of both.
#pragma once

#include <lmdb.h>

#include "index/table.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/wire.hpp"

namespace tstore::index {

[[nodiscard]] inline MDB_val to_lmdb(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }

[[nodiscard]] inline std::string_view from_lmdb(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

[[nodiscard]] inline std::uint64_t entry_checksum(Table table, std::string_view key, std::string_view value) {
  return checksum(bytes_of(value), checksum(bytes_of(key), static_cast<std::uint64_t>(table)));
}

}  // namespace tstore::index
