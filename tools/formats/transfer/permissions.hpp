// Replacing a file or folder without letting more people read it.
#pragma once

#include "mmap/file.hpp"

namespace tstore::formats {

/// Gives `path` the owner, group, mode and access list of `old`, as far as this process may. Where that could let in
/// someone whom `old`, or anything in it, kept out, it gets less.
void inherit_permissions(const Path& path, const Path& old);

}  // namespace tstore::formats
