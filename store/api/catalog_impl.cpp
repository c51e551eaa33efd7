#include "store/api/catalog_impl.hpp"

namespace tstore {
std::shared_ptr<Connection> OpenParameters::reopen() const {
  const Folder folder(path);
  if (folder.open({}).uuid != format.uuid)
    fail<NotFound>("the store that was at '{}' has been replaced by another", path.native());
  return std::make_shared<Connection>(SharedStore::open(folder, format), options);
}

}  // namespace tstore
