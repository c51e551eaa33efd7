// Reaching a remote by its URL. Link tstore::remote.
#pragma once

#include <memory>
#include <string_view>

#include <tstore/object_store.hpp>

namespace tstore {

/// Whether it starts like "scheme://", with any scheme.
[[nodiscard]] bool is_url(std::string_view location);

/// The objects at s3://bucket/prefix, at an http:// or https:// URL (read-only), or in a folder, given as a path or a
/// file:// URL. It reads the settings now, as docs/remotes.md describes, and sends nothing.
///
/// Throws Unsupported for another scheme, and InvalidArgument for bad settings or a URL with a user, password or query.
[[nodiscard]] std::shared_ptr<ObjectStore> connect(std::string_view location);

}  // namespace tstore
