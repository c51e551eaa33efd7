// What C's handles point to.
#pragma once

#include <variant>

#include <tstore/tstore.h>
#include <tstore/store.hpp>

struct tstore_store {
  std::variant<tstore::Store, tstore::Transaction, tstore::Snapshot> object;
};

struct tstore_tensor {
  tstore::Tensor object;
  tstore::Cast cast;
  /// It never changes, and asking for it would cost each read a look at the index.
  std::size_t ndim = object.ndim();
};

namespace tstore::c {

// These throw InvalidArgument for NULL.

[[nodiscard]] const Catalog& catalog_of(tstore_store* store);
/// Throws ReadOnly for a snapshot.
[[nodiscard]] const Editor& editor_of(tstore_store* store);
/// Throws InvalidArgument for a transaction or snapshot.
[[nodiscard]] const Store& store_of(tstore_store* store);
[[nodiscard]] const Tensor& tensor_of(tstore_tensor* tensor);
/// Throws InvalidArgument too unless it has `ndim` axes.
[[nodiscard]] const Tensor& tensor_of(tstore_tensor* tensor, int ndim);

}  // namespace tstore::c
