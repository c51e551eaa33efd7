// Reading a store as the source of a transfer.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

/// Whether a tensor's elements are beyond the reach of snapshots and transactions.
[[nodiscard]] inline bool changes_in_place(const TensorInfo& tensor) {
  return tensor.storage == Storage::mapped && !tensor.constant;
}

/// The snapshot's tensor, or the store's live one if it changes in place.
[[nodiscard]] inline Tensor tensor_to_read(const Store& store, const Snapshot& snapshot, std::string_view name) {
  return changes_in_place(snapshot.info(name)) ? store.tensor(name) : snapshot.tensor(name);
}

/// The cells of the region that hold written elements. Nothing if it is as quick to read it all.
[[nodiscard]] std::optional<CellSet> written_cells_of(const Tensor& tensor, const TensorInfo& info,
                                                      const Region& region);

/// The attribute "a/k" goes with the tensors directly in the group "a/", and with all of the group. One whose key has
/// no slash goes only with all of the store, since unrelated imports leave theirs there side by side. One whose key
/// starts the name of a tensor that stays behind, as a checkpoint's layout does, stays too.
[[nodiscard]] Attributes attrs_belonging_to(const Catalog& catalog, std::vector<std::string> names);

}  // namespace tstore::formats
