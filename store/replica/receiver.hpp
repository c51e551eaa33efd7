// Making a draft equal to a version at a remote, fetching only the chunks that differ.
#pragma once

#include "store/commit/draft.hpp"
#include "store/replica/ledger.hpp"
#include "store/replica/remote_version.hpp"

namespace tstore {

/// What the store last had of the remote.
struct Received {
  const Link& link;
  const Manifest& manifest;
};

struct Receiving {
  const RemoteVersion& version;
  /// Null if that is not known. Checksums then tell which chunks are the same.
  const Received* earlier;
  /// It stops after fetching about so much, and a later call goes on.
  std::uint64_t max_bytes;
  /// Gets the size of what has been fetched.
  FunctionRef<void(std::uint64_t)> on_bytes;
};

/// Returns the link for the commit, or nothing if it stopped early. Mapped tensors that can change are left alone,
/// unless the version has their names.
[[nodiscard]] std::optional<Link> receive(Draft& draft, const Receiving& receiving);

}  // namespace tstore
