// Zarr's keys as files in a folder.
#pragma once

#include "tools/formats/zarr/layout.hpp"
#include "tools/formats/zarr/link_bounds.hpp"

namespace tstore::formats::zarr {

/// Nothing if the key was never written. Throws DamagedFile where its data may be lost instead, as behind a link that
/// leads nowhere, and Unsupported for a link that is out of bounds.
[[nodiscard]] std::optional<File> open_key(const Path& folder, const Path& key, const LinkBounds& bounds);

/// The key of the file that holds the element at `position`.
[[nodiscard]] std::string key_of(const Layout& layout, const Shape& position);

/// For metadata that names no separator: old writers chose one without recording it.
[[nodiscard]] char separator_in(const Path& folder);

/// Gives the position of the first element of each of an array's files, in no order, while `visit` returns true.
void for_each_file(const Path& folder, const Layout& layout, const Shape& shape, FunctionRef<bool(const Shape&)> visit);

/// Gives each entry of a folder while `visit` returns true, and returns whether it always did.
bool for_each_entry(const Path& folder, FunctionRef<bool(const std::filesystem::directory_entry&)> visit);

}  // namespace tstore::formats::zarr
