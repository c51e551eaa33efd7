// Creating, opening and describing tensors.
#include <cstddef>

#include "tools/c/arguments.hpp"
#include "tools/c/boundary.hpp"
#include "tools/c/handles.hpp"
#include "tools/c/results.hpp"

using namespace tstore;
using namespace tstore::c;

namespace {

Cast cast_from(int flags) { return (flags & TSTORE_SATURATE) != 0 ? Cast::saturate : Cast::checked; }

Storage storage_from(int storage) {
  if (storage == 0 || storage == TSTORE_CHUNKED) return Storage::chunked;
  if (storage == TSTORE_MAPPED) return Storage::mapped;
  fail<InvalidArgument>("the argument 'options->storage' is {}, and must be TSTORE_CHUNKED or TSTORE_MAPPED", storage);
}

CreateOptions create_options_from(DType dtype, const Shape& shape, int flags, const tstore_create_options* pointer) {
  check_flags(flags, TSTORE_OVERWRITE | TSTORE_EXIST_OK | TSTORE_SATURATE);
  const auto given = options_from(pointer, offsetof(tstore_create_options, dims) + sizeof(void*));
  CreateOptions options{.shape = shape,
                        .dtype = dtype,
                        .storage = storage_from(given.storage),
                        .overwrite = (flags & TSTORE_OVERWRITE) != 0,
                        .exist_ok = (flags & TSTORE_EXIST_OK) != 0};
  if (given.chunks != nullptr) options.chunks = Shape(std::span(given.chunks, shape.size()));
  if (given.codec != nullptr) options.codec = given.codec;
  if (given.fill_value != nullptr) {
    const DType fill_dtype = given.fill_dtype == 0 ? dtype : dtype_from(given.fill_dtype, "options->fill_dtype");
    options.fill_value = View(View::Memory{.data = given.fill_value, .dtype = fill_dtype});
  }
  for (std::size_t axis = 0; given.dims != nullptr && axis < shape.size(); ++axis)
    options.dims.emplace_back(text_from(given.dims[axis], fmt::format("options->dims[{}]", axis)));
  return options;
}

}  // namespace

int tstore_dtype(const char* name, int* dtype) {
  return guarded([&] { required(dtype, "dtype") = static_cast<int>(parse_dtype(text_from(name, "name"))); });
}

int tstore_create(tstore_store* store, const char* name, int dtype, int ndim, const int64_t* shape, int flags,
                  const tstore_create_options* options, tstore_tensor** tensor) {
  return guarded([&] {
    set_if_wanted<tstore_tensor*>(tensor, nullptr);
    const Shape extents = extents_from(ndim, shape, "shape");
    Tensor created = editor_of(store).create(text_from(name, "name"),
                                             create_options_from(dtype_from(dtype), extents, flags, options));
    if (tensor != nullptr) *tensor = new tstore_tensor{std::move(created), cast_from(flags), extents.size()};
  });
}

int tstore_tensor_open(tstore_store* store, const char* name, int flags, tstore_tensor** tensor) {
  return guarded([&] {
    auto& result = cleared(tensor, "tensor");
    check_flags(flags, TSTORE_SATURATE);
    result = new tstore_tensor{catalog_of(store).tensor(text_from(name, "name")), cast_from(flags)};
  });
}

int tstore_tensor_close(tstore_tensor* tensor) {
  return guarded([&] { delete tensor; });
}

int tstore_tensor_info(tstore_tensor* tensor, tstore_info** info) {
  return guarded([&] {
    auto& result = cleared(info, "info");
    result = new_info(tensor_of(tensor).info());
  });
}

int tstore_ndim(tstore_tensor* tensor, int* ndim) {
  return guarded([&] { required(ndim, "ndim") = static_cast<int>(required(tensor, "tensor").ndim); });
}

int tstore_shape(tstore_tensor* tensor, int ndim, int64_t* shape) {
  return guarded([&] {
    const Shape extents = shape_for_c(tensor_of(tensor, ndim).shape());
    if (ndim > 0) std::ranges::copy(extents, &required(shape, "shape"));
  });
}

int tstore_resize(tstore_tensor* tensor, int ndim, const int64_t* shape) {
  return guarded([&] { tensor_of(tensor, ndim).resize(extents_from(ndim, shape, "shape")); });
}
