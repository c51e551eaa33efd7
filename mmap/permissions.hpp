// Who may use a file.
#pragma once

#include "mmap/file.hpp"

namespace tstore {

/// Opens a new file that those who can use `model` can use, and nobody else, whatever the umask. Throws Exists.
[[nodiscard]] File create_like(Path path, const Path& model);
/// The same, but opens the file if it is there.
[[nodiscard]] File open_or_create_like(const Path& path, const Path& model);

/// Gives a new file or folder the permissions, group and owner of `model`, as far as this process may.
void permit_like(const Path& path, const Path& model);
/// Takes from a new file or folder each permission that `model` does not give, apart from its owner's.
void restrict_like(const Path& path, const Path& model);

/// Takes write permission from everyone, or gives it back as the file's folder has it. Only the file's owner can, so
/// for anyone else it does nothing.
void mark_read_only(const Path& path, bool read_only);

}  // namespace tstore
