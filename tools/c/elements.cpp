// Reading, writing, appending and mapping.
#include "tools/c/arguments.hpp"
#include "tools/c/boundary.hpp"
#include "tools/c/handles.hpp"
#include "tools/c/hyperslab.hpp"

using namespace tstore;
using namespace tstore::c;

namespace {

/// C sees only the base.
struct OwningView : tstore_view {
  explicit OwningView(View view, Access access) : elements(std::move(view)) {
    data = access == Access::write ? elements.mutable_data() : const_cast<std::byte*>(elements.data());
    dtype = static_cast<int>(elements.dtype());
    ndim = static_cast<int>(elements.ndim());
    shape = elements.shape().begin();
  }

  const View elements;
};

}  // namespace

int tstore_read(tstore_tensor* tensor, int ndim, const int64_t* start, const int64_t* count, const int64_t* step,
                int dtype, const int64_t* strides, void* data) {
  return guarded([&] {
    const Tensor& source = tensor_of(tensor, ndim);
    const Hyperslab slab(ndim, start, count, step);
    slab.transfer(
        source, array_from(slab.count(), dtype, strides, data),
        [&](const Selection& selection, const View& array) { source.read_into(selection, array, tensor->cast); });
  });
}

int tstore_write(tstore_tensor* tensor, int ndim, const int64_t* start, const int64_t* count, const int64_t* step,
                 int dtype, const int64_t* strides, const void* data) {
  return guarded([&] {
    const Tensor& target = tensor_of(tensor, ndim);
    const Hyperslab slab(ndim, start, count, step);
    slab.transfer(target, array_from(slab.count(), dtype, strides, data),
                  [&](const Selection& selection, const View& array) { target.write(selection, array, tensor->cast); });
  });
}

int tstore_append(tstore_tensor* tensor, int ndim, const int64_t* shape, int dtype, const int64_t* strides,
                  const void* data, int64_t* first) {
  return guarded([&] {
    const Tensor& target = tensor_of(tensor);
    const View rows = array_from(extents_from(ndim, shape, "shape"), dtype, strides, data);
    set_if_wanted(first, target.append(rows, tensor->cast));
  });
}

int tstore_map(tstore_tensor* tensor, int flags, tstore_view** view) {
  return guarded([&] {
    auto& result = cleared(view, "view");
    check_flags(flags, TSTORE_WRITE);
    const Access access = flags == TSTORE_WRITE ? Access::write : Access::read;
    result = new OwningView(tensor_of(tensor).view(access), access);
  });
}

int tstore_unmap(tstore_view* view) {
  return guarded([&] { delete static_cast<OwningView*>(view); });
}

int tstore_flush(tstore_tensor* tensor) {
  return guarded([&] { tensor_of(tensor).flush(); });
}
