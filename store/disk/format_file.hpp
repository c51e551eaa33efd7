// The FORMAT file, which identifies a store.
#pragma once

#include <array>

#include "mmap/file.hpp"

namespace tstore {

struct FormatFile {
  /// With a new random ID.
  [[nodiscard]] static FormatFile for_new_store(bool sync);
  /// What the index and the journal know the store by. Never 0.
  [[nodiscard]] std::uint64_t short_id() const;

  std::array<std::byte, 16> uuid{};
  bool sync = true;
};

/// Replaces any file there, and syncs it.
void write_format_file(const Path& path, const FormatFile& format);
/// Throws Corrupt, Unsupported for a later format, or InvalidArgument if it is another program's.
[[nodiscard]] FormatFile read_format_file(const Path& path);

}  // namespace tstore
