// Listing the records of a MapDB 3 file, which is what DL4J's FileStatsStorage writes.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

[[nodiscard]] bool has_mapdb_magic(std::string_view start);

/// Visits each live record, other than the tiny ones that lie inside the index. It goes by the index alone, since
/// freed space holds stale records. Throws DamagedFile, or Unsupported for a record of more than `max_bytes`.
void for_each_mapdb_record(const File& file, std::uint64_t max_bytes,
                           FunctionRef<void(std::uint64_t id, Bytes record)> visit);

}  // namespace tstore::formats
