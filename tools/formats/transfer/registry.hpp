// The list of formats, and choosing one for a file.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

[[nodiscard]] std::span<const Format* const> all_formats();

/// Whether the path is "-", which stands for standard input or output.
[[nodiscard]] inline bool is_standard_stream(const Path& path) { return path == "-"; }
[[nodiscard]] inline Path without_trailing_slash(const Path& path) {
  return path.has_filename() ? path : path.parent_path();
}

/// The format of the file or folder at `path`, which the user knows as `given`. Throws Unsupported.
[[nodiscard]] const Format& format_to_read(const Path& path, const Path& given, const ImportOptions& options);

}  // namespace tstore::formats
