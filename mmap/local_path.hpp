// Telling a path from a URL that was given in its place.
#pragma once

#include <filesystem>

namespace tstore {

/// Throws Unsupported for text such as s3://bucket/key, which the system would take for a folder called "s3:".
void check_not_url(const std::filesystem::path& path);

}  // namespace tstore
