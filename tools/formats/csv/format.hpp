// The reader and writer of CSV and TSV, which differ only in the delimiter that they start from.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats::csv {

[[nodiscard]] std::unique_ptr<Reader> open(const Path& path, const ImportOptions& options, char delimiter,
                                           const KnownColumns& known = {});
[[nodiscard]] std::unique_ptr<Writer> stream(StreamSink sink, const Contents& contents, char delimiter);

}  // namespace tstore::formats::csv
