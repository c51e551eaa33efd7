// The FORMAT file, which identifies a store.
#pragma once

#include <array>

#include "mmap/file.hpp"

namespace tstore {

struct FormatFile {
  std::array<std::byte, 16> uuid{};
  bool sync = true;
  /// Features of a later version, without which this one may read but not write.
  std::uint64_t write_features = 0;
};

/// Writes and syncs it, with a new ID.
void write_format_file(const Path& path, bool sync);
/// Throws Corrupt, Unsupported for a later format, or InvalidArgument if it is another program's.
[[nodiscard]] FormatFile read_format_file(const Path& path);

}  // namespace tstore
