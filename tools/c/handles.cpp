#include "tools/c/handles.hpp"

#include "mmap/base/text.hpp"
#include "tools/c/arguments.hpp"

namespace tstore::c {

const Catalog& catalog_of(tstore_store* store) {
  return *std::visit([](const Catalog& catalog) { return &catalog; }, required(store, "store").object);
}

const Editor& editor_of(tstore_store* store) {
  const auto& object = required(store, "store").object;
  if (std::holds_alternative<Snapshot>(object))
    fail<ReadOnly>("the argument 'store' is a snapshot, which cannot change");
  if (const auto* transaction = std::get_if<Transaction>(&object)) return *transaction;
  return std::get<Store>(object);
}

const Store& store_of(tstore_store* store) {
  const auto& object = required(store, "store").object;
  if (const auto* itself = std::get_if<Store>(&object)) return *itself;
  fail<InvalidArgument>("the argument 'store' is a {}, and this call needs the store itself",
                        std::holds_alternative<Snapshot>(object) ? "snapshot" : "transaction");
}

const Tensor& tensor_of(tstore_tensor* tensor) { return required(tensor, "tensor").object; }

const Tensor& tensor_of(tstore_tensor* tensor, int ndim) {
  const Tensor& object = tensor_of(tensor);
  if (std::cmp_not_equal(ndim, tensor->ndim))
    fail<InvalidArgument>("the argument 'ndim' is {}, but {} has {} axes", ndim, quote(object.name()), tensor->ndim);
  return object;
}

}  // namespace tstore::c
