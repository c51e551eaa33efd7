// Copies of a store in a folder or a bucket. Store::push makes one, and Store::open reads one in place.
#pragma once

#include <tstore/object_store.hpp>
#include <tstore/options.hpp>

namespace tstore {

/// What a push sent, a pull fetched, or gc() removed.
struct Traffic {
  std::uint64_t bytes = 0;
  std::uint64_t requests = 0;
};

struct PushOptions {
  /// Only this tag. It also becomes the remote's newest version, unless that is later.
  std::optional<std::string> tag = std::nullopt;
  /// Only the names, and the store's attributes, that start so. The remote keeps its others.
  std::string prefix{};
  /// With `keep`, a mapped tensor that can change is Unsupported, since only a tag holds one still.
  Mapped mapped = Mapped::keep;
  /// Replaces what others have pushed.
  bool force = false;
  ProgressCallback progress{};
};

struct PullOptions {
  /// Only this tag, whose contents become the store's.
  std::optional<std::string> tag = std::nullopt;
  /// Discards the store's changes since its last push or pull.
  bool force = false;
  ProgressCallback progress{};
};

/// Makes the store at `path` equal to the remote's newest version, and gives it the remote's tags. A new store appears
/// only when complete. An existing one gets a commit for each version, and keeps its own tags. After a failure, the
/// next pull goes on from there. Throws Conflict if the store has changes that this would undo.
Traffic pull(const std::shared_ptr<ObjectStore>& remote, const std::filesystem::path& path,
             const PullOptions& options = {}, const OpenOptions& open_options = {});

struct GcOptions {
  /// Also removes the versions that were replaced in the last 24 hours, whose readers then get Expired.
  bool now = false;
  std::function<void()> check_interrupt{};
};

/// Removes the objects that no version needs. A push that runs meanwhile starts again.
Traffic gc(const std::shared_ptr<ObjectStore>& remote, const GcOptions& options = {});

}  // namespace tstore
