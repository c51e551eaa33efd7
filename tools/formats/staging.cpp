#include "tools/formats/staging.hpp"

#include <random>

#include "tools/formats/empty_folder.hpp"

namespace tstore::formats {

StagedPath::StagedPath(const Path& target) : target_(std::filesystem::absolute(target)) {
  if (!target_.has_filename()) target_ = target_.parent_path();
  const Path folder = target_.parent_path();
  if (!std::filesystem::is_directory(folder)) fail<NotFound>("there is no folder '{}'", folder.native());
  // Not hidden, so that a user sees what a killed process left. The name is cut to stay within 255 bytes.
  path_ = folder / fmt::format("{:.50}.partial-{:08x}", target_.filename().native(), std::random_device()());
}

StagedPath::~StagedPath() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void StagedPath::publish(Replace replace) const {
  rename_path(path_, target_, replace);
  sync_folder(target_.parent_path());
}

void change_or_create_store(const Path& path, OpenOptions options, FunctionRef<void(const Store&)> change) {
  options.mode = Mode::create_if_missing;
  if (!path.empty() && !status_of(path)) {
    const StagedPath staged(path);
    change(Store::open(staged.path(), options));
    try {
      return staged.publish(Replace::no);
    } catch (const Exists&) {  // NOLINT(bugprone-empty-catch): the store that won is opened below.
    }
  }
  sparing_empty_folder(path, [&](const Path& folder) { change(Store::open(folder, options)); });
}

}  // namespace tstore::formats
