// Telling URLs from local paths, so that none is taken for the other. The Python package uses these too.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>

#include <tstore/object_store.hpp>

namespace tstore::cli {

/// Whether it is a URL. Throws InvalidArgument for one that has lost a slash, as in a pathlib.Path.
[[nodiscard]] bool names_url(const std::filesystem::path& location);

/// connect(), for what a user gave.
[[nodiscard]] std::shared_ptr<ObjectStore> connect_to(const std::filesystem::path& location);

/// What a path is given for.
enum class LocalUse : std::uint8_t { store_to_change, store_to_repair, backup, file_to_read, file_to_write };

/// Throws for a URL, with a remedy that fits the use.
void check_local(const std::filesystem::path& path, LocalUse use);

}  // namespace tstore::cli
