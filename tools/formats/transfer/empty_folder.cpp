#include "tools/formats/transfer/empty_folder.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include <tuple>

#include "tools/formats/transfer/staging.hpp"

namespace tstore::formats {
namespace {

namespace fs = std::filesystem;

/// A shell that is in a replaced folder would not see the new one.
bool may_replace(const Path& folder) {
  std::error_code unknown;
  return fs::is_directory(folder, unknown) && fs::is_empty(folder, unknown) && !fs::equivalent(folder, ".", unknown) &&
         may_write(folder) && may_write(folder / "..");
}

/// What a replacement must keep. The attributes tell a mount point. Nothing where a container forbids statx.
auto traits_of(const Path& folder) {
  struct statx status {};
  const bool is_known = statx(AT_FDCWD, folder.c_str(), 0, STATX_BASIC_STATS, &status) == 0;
  const std::tuple traits(status.stx_dev_major, status.stx_dev_minor, status.stx_uid, status.stx_gid, status.stx_mode,
                          status.stx_attributes);
  return is_known ? std::optional(traits) : std::nullopt;
}

/// Access lists are among them.
bool has_extended_attributes(const Path& folder) { return listxattr(folder.c_str(), nullptr, 0) > 0; }

/// Returns whether nothing but its age tells the twin from the folder.
bool make_twin(const Path& twin, const Path& folder) {
  make_folder(twin);
  std::error_code shows_in_traits;
  fs::permissions(twin, fs::status(folder).permissions(), shows_in_traits);
  const auto traits = traits_of(twin);
  return traits && traits == traits_of(folder) && !has_extended_attributes(twin) && !has_extended_attributes(folder);
}

bool replace_with_store(const Path& folder, FunctionRef<void(const Path&)> change) {
  const StagedPath twin(folder);
  if (!make_twin(twin.path(), folder)) return false;
  change(twin.path());
  try {
    twin.publish(Replace::yes);
    return true;
  } catch (const Exists&) {
    return false;
  } catch (const IoError& error) {
    // Before Linux 5.8, only this tells a folder that is mounted from the same filesystem.
    if (error.code() != std::errc::device_or_resource_busy) throw;
    return false;
  }
}

}  // namespace

void sparing_empty_folder(const Path& store, FunctionRef<void(const Path&)> change) {
  if (!may_replace(store) || !replace_with_store(fs::canonical(store), change)) change(store);
}

}  // namespace tstore::formats
