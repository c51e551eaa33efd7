// Tensor and TensorInfo.
#include "tools/python/native/bindings.hpp"
#include "tools/python/native/keys.hpp"

namespace tstore::python {
namespace {

using namespace nb::literals;

nb::object read(const Tensor& tensor, nb::handle key_object, bool outer, nb::handle dtype, bool cast) {
  const Key key(key_object, outer);
  const ReadOptions options{.dtype = optional_dtype_from(dtype), .cast = cast_from(cast)};
  const View result = without_gil([&] { return tensor.read(key.selection(), options); });
  return result.ndim() == 0 && key.gives_scalar() ? to_scalar(result) : to_python(result);
}

void read_into(const Tensor& tensor, nb::handle key_object, nb::handle out, bool cast) {
  const Key key(key_object, false);
  const View destination = view_of(out);
  if (!destination.writable()) throw InvalidArgument("the output array is read-only");
  without_gil([&] { tensor.read_into(key.selection(), destination, cast_from(cast)); });
}

void write(const Tensor& tensor, nb::handle key_object, bool outer, nb::handle value, bool value_was_list, bool cast,
           bool skip_equal) {
  const Key key(key_object, outer);
  const View source = view_of(value);
  const WithoutGil released;
  try {
    if (source.ndim() > 0) key.check_assignable(tensor, source, value_was_list);
  } catch (const InvalidArgument&) {
    static_cast<void>(key.selection().result_shape(tensor.shape()));  // A bad index comes first.
    throw;
  }
  tensor.write(key.selection(), source, WriteOptions{cast_from(cast), skip_equal});
}

/// The origins of the stored chunks, or nothing if there are more than `limit`.
std::optional<std::vector<std::vector<std::int64_t>>> written_origins(const Tensor& tensor, std::size_t limit) {
  std::vector<std::vector<std::int64_t>> origins;
  tensor.for_each_written([&](const Box& box) {
    if (origins.size() <= limit) origins.emplace_back(box.origin.begin(), box.origin.end());
  });
  return origins.size() <= limit ? std::optional(std::move(origins)) : std::nullopt;
}

/// A getter whose result needs the GIL to become a Python object.
template <auto Get>
nb::object converted(const Tensor& tensor) {
  return to_python(without_gil([&] { return (tensor.*Get)(); }));
}

void bind_info(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo")
      .def_ro("name", &TensorInfo::name)
      .def_prop_ro("dtype", [](const TensorInfo& info) { return to_python(info.dtype); })
      .def_prop_ro("shape", [](const TensorInfo& info) { return to_python(info.shape); })
      .def_prop_ro("mapped", [](const TensorInfo& info) { return info.storage == Storage::mapped; })
      .def_ro("persistent", &TensorInfo::persistent)
      .def_ro("constant", &TensorInfo::constant)
      .def_ro("generation", &TensorInfo::generation);
}

}  // namespace

void bind_tensor(nb::module_& module) {
  bind_info(module);
  nb::class_<Tensor>(module, "Tensor")
      .def("info", &Tensor::info, without_gil_guard)
      .def("name", &Tensor::name, without_gil_guard)
      .def("dtype", converted<&Tensor::dtype>)
      .def("shape", converted<&Tensor::shape>)
      .def("ndim", &Tensor::ndim, without_gil_guard)
      .def("is_ragged", &Tensor::is_ragged)
      .def("chunks", converted<&Tensor::chunks>)
      .def(
          "mapped", [](const Tensor& tensor) { return tensor.storage() == Storage::mapped; }, without_gil_guard)
      .def("codec", &Tensor::codec, without_gil_guard)
      .def("fill_value", converted<&Tensor::fill_value>)
      .def("dims", &Tensor::dims, without_gil_guard)
      .def("set_dims", &Tensor::set_dims, without_gil_guard)
      .def("attrs", &Tensor::attrs, without_gil_guard)
      .def("attr", &Tensor::attr, without_gil_guard)
      .def("update_attrs", &Tensor::update_attrs, without_gil_guard)
      .def("read", read, "key"_a.none(), "outer"_a, "dtype"_a.none(), "cast"_a = false)
      .def("read_into", read_into, "key"_a.none(), "out"_a, "cast"_a = false)
      .def("rely_on",
           [](const Tensor& tensor, nb::handle key_object) {
             const Key key(key_object, false);
             without_gil([&] { tensor.rely_on(key.selection()); });
           })
      .def("equals",
           [](const Tensor& tensor, nb::handle elements) {
             return without_gil([&, view = view_of(elements)] { return tensor.equals(view); });
           })
      .def("is_same", &Tensor::is_same)
      .def("written_origins", written_origins, without_gil_guard)
      .def("verify_checksum", &Tensor::verify_checksum, without_gil_guard)
      .def("write", write, "key"_a.none(), "outer"_a, "value"_a, "value_was_list"_a, "cast"_a, "skip_equal"_a)
      .def("append",
           [](const Tensor& tensor, nb::handle rows, bool cast) {
             const View source = view_of(rows);
             return without_gil([&] { return tensor.append(source, cast_from(cast)); });
           })
      .def("resize",
           [](const Tensor& tensor, nb::handle extents) {
             const Shape shape = shape_from(extents);
             without_gil([&] { tensor.resize(shape); });
           })
      .def("view",
           [](const Tensor& tensor, bool writable) {
             return to_python(without_gil([&] { return tensor.view(writable ? Access::write : Access::read); }));
           })
      .def("share",
           [](const Tensor& tensor, bool writable) {
             return to_dlpack(
                 without_gil([&] { return writable ? tensor.view(Access::write) : tensor.private_view(); }));
           })
      .def("share_copy", [](const Tensor& tensor) { return to_dlpack(without_gil([&] { return tensor.read(); })); })
      .def("flush", &Tensor::flush, without_gil_guard)
      .def("freeze", &Tensor::freeze, without_gil_guard)
      .def("set_persistent", &Tensor::set_persistent, without_gil_guard);
}

}  // namespace tstore::python
