// The formats whose libraries are Python's. Its extension module lends their readers and writers.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

struct AdapterHost {
  std::unique_ptr<Reader> (*open)(std::string_view format, const Path& path, const ImportOptions& options,
                                  const KnownColumns& known);
  std::unique_ptr<Writer> (*create)(std::string_view format, const Path& path, const Contents& contents);
};

/// Call before any import or export. Without a host, these formats are Unsupported.
void set_adapter_host(const AdapterHost& host);

}  // namespace tstore::formats
