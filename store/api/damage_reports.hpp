// Damage as users know their tensors.
#pragma once

#include "store/api/catalog_impl.hpp"

namespace tstore {

/// Gives the store as of a tag, or else the newest generation. It may throw.
using OpenCatalog = FunctionRef<std::shared_ptr<CatalogImpl>(const std::optional<std::string>&)>;

/// Puts what is said of the two parts of a ragged tensor under its name, and in its cells if those can be found.
void restate_in_cells(std::vector<Damage>& damage, OpenCatalog open);

}  // namespace tstore
