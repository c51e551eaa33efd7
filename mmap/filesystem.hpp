// The kinds of filesystem that need care.
#pragma once

#include "mmap/file.hpp"

namespace tstore {

/// Whether `path` is on overlayfs, as a container's own files are. There the first opening for writing may copy a file,
/// which earlier mappings do not follow, and a mapping does not keep its descriptor's locks.
[[nodiscard]] bool is_on_overlay(const Path& path);

/// The name of the filesystem of `path`, if other machines may share it. They would not share its pages in memory.
[[nodiscard]] std::optional<std::string_view> network_filesystem(const Path& path);
/// The same, by statfs's number for the filesystem and the type that the table of mounts gives it.
[[nodiscard]] std::optional<std::string_view> network_filesystem(std::uint32_t magic, std::string_view mount_type);

}  // namespace tstore
