#include "store/api/opening.hpp"

#include "mmap/local_path.hpp"
#include "store/maintenance/unsynced_check.hpp"
#include "store/schema/checks.hpp"

namespace tstore {

Path full_path(const Path& path) {
  if (path.empty()) fail<InvalidArgument>("the path is empty");
  check_not_url(path);
  std::error_code error;
  const Path full = std::filesystem::weakly_canonical(std::filesystem::absolute(path), error);
  if (error) fail_system(error.value(), "examine", path.native());
  return full.has_filename() ? full : full.parent_path();
}

std::shared_ptr<StoreImpl> open_impl(const Path& path, const OpenOptions& options) {
  check_message(options.message);
  const Folder folder(full_path(path));
  const FormatFile format = folder.open(options);
  auto connection = std::make_shared<Connection>(SharedStore::open(folder, format), options);
  if (!options.salvage) check_after_reboot(*connection);
  auto impl = std::make_shared<StoreImpl>(
      std::make_shared<const OpenParameters>(OpenParameters{folder.path(), options, format}), std::move(connection));
  if (options.mode != Mode::read) static_cast<void>(impl->writable_connection());
  return impl;
}

}  // namespace tstore
