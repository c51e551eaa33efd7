#include "tools/formats/zarr/link_bounds.hpp"

#include <algorithm>

#include "mmap/base/fail.hpp"

namespace tstore::formats::zarr {

namespace fs = std::filesystem;

LinkBounds::LinkBounds(const Path& root) : folders_{fs::canonical(root)} {
  for (Path folder = folders_.front(); folder.has_filename(); folder = folder.parent_path()) {
    folders_.push_back(folder / ".git/annex/objects");
    if (folder.filename() == "snapshots") folders_.push_back(folder.parent_path() / "blobs");
  }
}

void LinkBounds::check(const Path& path, const Path& name) const {
  std::error_code error;
  if (!fs::is_symlink(path, error)) return;
  const Path target = fs::canonical(path, error);
  if (error) fail_system(error.value(), "follow", path.native());
  const auto holds_target = [&](const Path& folder) {
    return std::ranges::mismatch(folder, target).in1 == folder.end();
  };
  if (std::ranges::any_of(folders_, holds_target)) return;
  fail<Unsupported>("'{}' is a link out of the folder, to '{}'; if you trust it, import a copy made by 'cp -rL'",
                    name.native(), target.native());
}

}  // namespace tstore::formats::zarr
