// Between our bytes and LMDB's.
#pragma once

#include <lmdb.h>

#include <string_view>

namespace tstore::index {

[[nodiscard]] inline MDB_val to_lmdb(std::string_view bytes) { return {bytes.size(), const_cast<char*>(bytes.data())}; }

[[nodiscard]] inline std::string_view from_lmdb(const MDB_val& value) {
  return {static_cast<const char*>(value.mv_data), value.mv_size};
}

}  // namespace tstore::index
