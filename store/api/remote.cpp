#include <tstore/remote.hpp>

#include "mmap/base/checksum.hpp"
#include "mmap/permissions.hpp"
#include "store/api/error_context.hpp"
#include "store/api/opening.hpp"
#include "store/replica/collector.hpp"
#include "store/replica/pull.hpp"

namespace tstore {
namespace {

void pull_at(const Remote& source, const Path& path, const PullOptions& options, OpenOptions open_options,
             bool is_being_built) {
  open_options.mode = Mode::create_if_missing;
  const auto store = open_impl(path, open_options);
  pull_into(*store->writable_connection(), source, options, is_being_built);
  store->close();
}

/// Such a folder cannot be replaced.
bool is_mount_point(const Path& folder) {
  const auto inner = status_of(folder);
  const auto outer = status_of(folder.parent_path());
  return inner && outer && inner->identity.device != outer->identity.device;
}

/// Beside the destination, under a name by which a later try finds it.
void build(const Remote& source, const Path& destination, const PullOptions& options, const OpenOptions& open_options) {
  const Path unfinished = fmt::format("{}.pulling-{:016x}", destination.native(),
                                      checksum(bytes_of(options.tag.value_or("")), checksum(source.head.id)));
  if (make_folder(unfinished) && status_of(destination)) permit_like(unfinished, destination);
  // Processes that pull to one path take turns, however long that is, and the later ones find the store there.
  const File turn(unfinished, File::Access::read, File::InChild::closed);
  while (!Patience{.check_interrupt = open_options.check_interrupt}.wait_until([&] { return turn.try_lock_whole(); })) {
  }
  if (!list_folder(destination, 1).empty()) {
    std::error_code not_empty;
    std::filesystem::remove(unfinished, not_empty);
    return pull_at(source, destination, options, open_options, false);
  }
  pull_at(source, unfinished, options, open_options, true);
  rename_path(unfinished, destination, Replace::yes);
  sync_name_of_folder(destination);
}

}  // namespace

Traffic pull(const std::shared_ptr<ObjectStore>& remote, const std::filesystem::path& path, const PullOptions& options,
             const OpenOptions& open_options) {
  Traffic traffic;
  const auto work = [&] {
    const Remote source(remote, {.check_interrupt = open_options.check_interrupt});
    source.check_exists();
    if (options.tag) static_cast<void>(source.tagged(*options.tag));
    const Path destination = full_path(path);
    if (list_folder(destination, 1).empty() && !is_mount_point(destination)) {
      build(source, destination, options, open_options);
    } else {
      pull_at(source, destination, options, open_options, false);
    }
    traffic = source.traffic();
  };
  with_error_context(
      "pull from", [&] { return remote->location(); }, work);
  return traffic;
}

Traffic gc(const std::shared_ptr<ObjectStore>& remote, const GcOptions& options) {
  Traffic removed;
  with_error_context(
      "collect the garbage of", [&] { return remote->location(); },
      [&] { removed = collect_garbage(remote, options); });
  return removed;
}

}  // namespace tstore
