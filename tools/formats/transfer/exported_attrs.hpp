// Which of a store's attributes belong to some of its tensors.
#pragma once

#include <tstore/catalog.hpp>

namespace tstore::formats {

/// The attribute "a/k" goes with the tensors directly in the group "a/", and with all of the group. One whose key has
/// no slash goes only with all of the store, since unrelated imports leave theirs there side by side. One whose key
/// starts the name of a tensor that stays behind, as a checkpoint's layout does, stays too.
[[nodiscard]] Attributes attrs_belonging_to(const Catalog& catalog, std::vector<std::string> names);

}  // namespace tstore::formats
