// Taking a source out of what it was packed in.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// The start of a file of gzip.
[[nodiscard]] bool has_gzip_magic(std::string_view start);
/// Writes what all its members hold to a new file. Throws DamagedFile.
void unpack_gzip(const Path& packed, const Path& file, const ProgressCallback& progress);
/// Into a new folder. Returns that, or the one folder in it that holds everything. Of two entries with one name, the
/// last counts. Throws DamagedFile, also for a name that would lead outside.
[[nodiscard]] Path unpack_zip(const Path& packed, const Path& folder, const ProgressCallback& progress);

}  // namespace tstore::formats
