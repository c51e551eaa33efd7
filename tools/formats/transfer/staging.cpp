#include "tools/formats/transfer/staging.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <random>

#include "tools/formats/transfer/empty_folder.hpp"
#include "tools/formats/transfer/permissions.hpp"

namespace tstore::formats {

namespace {

/// Not hidden, so that a user sees what a killed process left. The name is cut to stay within 255 bytes.
Path beside(const Path& target, std::string_view state) {
  return target.parent_path() /
         fmt::format("{:.50}.{}-{:08x}", target.filename().native(), state, std::random_device()());
}

}  // namespace

StagedPath::StagedPath(const Path& target) : target_(std::filesystem::absolute(target)) {
  if (!target_.has_filename()) target_ = target_.parent_path();
  const Path folder = target_.parent_path();
  if (!std::filesystem::is_directory(folder)) fail<NotFound>("there is no folder '{}'", folder.native());
  // Narrowing a file's mode after creating it would not shut out someone who had opened it meanwhile.
  const Path shelter = beside(target_, "partial");
  if (mkdir(shelter.c_str(), S_IRWXU) != 0) fail_system(errno, "create", shelter.native());
  path_ = shelter / "new";
}

StagedPath::~StagedPath() {
  std::error_code ignored;
  std::filesystem::remove_all(path_.parent_path(), ignored);
}

void StagedPath::publish(Replace replace) const {
  if (replace != Replace::no && status_of(target_)) inherit_permissions(path_, target_);
  replace == Replace::exchange ? exchange() : rename_path(path_, target_, replace);
  sync_folder(target_.parent_path());
}

/// Either way the old folder ends at path_, and goes with it.
void StagedPath::exchange() const try { rename_path(path_, target_, Replace::exchange); } catch (const Unsupported&) {
  // NFS and others need two steps. A crash between them leaves the old folder whole, under a name that says so.
  const Path old = beside(target_, "replaced");
  rename_path(target_, old, Replace::no);
  try {
    rename_path(path_, target_, Replace::no);
  } catch (const Error&) {
    rename_path(old, target_, Replace::no);
    throw;
  }
  sync_folder(target_.parent_path());
  rename_path(old, path_, Replace::no);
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
