#include "tools/python/native/cells.hpp"

#include "tools/python/native/numpy.hpp"

namespace tstore::python {
namespace {

RaggedArray strings_from(PyArrayObject* objects, DType dtype) {
  if (PyArray_TYPE(objects) != NPY_OBJECT || !PyArray_IS_C_CONTIGUOUS(objects))
    throw InvalidType("a packed array of objects is needed");
  const Shape shape(std::span(PyArray_DIMS(objects), PyArray_NDIM(objects)));
  RaggedBuilder cells;
  const auto place = [&] { return RaggedArray{shape, View(0), {}, {}}.position_of(cells.size()); };
  for (PyObject* item : std::span(static_cast<PyObject**>(PyArray_DATA(objects)), PyArray_SIZE(objects))) {
    // pandas has NaN for a missing string.
    if (item == Py_None || (PyFloat_Check(item) && std::isnan(PyFloat_AsDouble(item)))) {
      cells.add_text(std::nullopt);
    } else if (PyBytes_Check(item)) {
      cells.add_text(std::string_view(PyBytes_AsString(item), PyBytes_Size(item)));
    } else if (PyByteArray_Check(item)) {
      cells.add_text(std::string_view(PyByteArray_AsString(item), PyByteArray_Size(item)));
    } else if (!PyUnicode_Check(item) || dtype != DType::text) {
      throw InvalidType("the tensor holds " + std::string(to_string(dtype)) + ", and the value at " + place() + " is " +
                        nb::inst_name(item).c_str());
    } else {
      Py_ssize_t size = 0;
      const char* text = PyUnicode_AsUTF8AndSize(item, &size);
      if (text == nullptr) {
        PyErr_Clear();
        throw InvalidArgument("the text at " + place() + " has a lone surrogate, and so no UTF-8");
      }
      cells.add_text(std::string_view(text, size));
    }
  }
  return cells.finish(shape);
}

void put_texts(const RaggedArray& cells, PyArrayObject* array) {
  const std::unique_ptr<npy_string_allocator, void (*)(npy_string_allocator*)> allocator(
      NpyString_acquire_allocator(reinterpret_cast<PyArray_StringDTypeObject*>(PyArray_DESCR(array))),
      NpyString_release_allocator);
  for (std::int64_t i = 0; i < cells.size(); ++i) {
    auto* item = reinterpret_cast<npy_packed_static_string*>(PyArray_BYTES(array) + i * PyArray_ITEMSIZE(array));
    const auto text = cells.text(i);
    if ((text ? NpyString_pack(allocator.get(), item, text->data(), text->size())
              : NpyString_pack_null(allocator.get(), item)) < 0)
      throw std::bad_alloc();
  }
}

void put_bytes(const RaggedArray& cells, PyArrayObject* array) {
  auto* items = static_cast<PyObject**>(PyArray_DATA(array));
  for (std::int64_t i = 0; i < cells.size(); ++i) {
    if (const auto bytes = cells.text(i))
      Py_XDECREF(std::exchange(items[i], nb::bytes(bytes->data(), bytes->size()).release().ptr()));
  }
}

}  // namespace

RaggedArray cells_from(nb::handle source, DType dtype) {
  if (is_ndarray(source)) return strings_from(reinterpret_cast<PyArrayObject*>(source.ptr()), dtype);
  return {shape_from(source[0]), view_of(nb::object(source[1])),
          view_of(nb::object(source[2])).to_vector<std::int64_t>(),
          source[3].is_none() ? std::vector<bool>() : view_of(nb::object(source[3])).to_vector<bool>()};
}

nb::object to_python(const RaggedArray& cells, DType dtype) {
  if (!is_string(dtype)) return parts_of(cells);
  nb::object array = nb::module_::import_("numpy").attr("empty")(to_python(cells.shape), to_python(dtype));
  (dtype == DType::text ? put_texts : put_bytes)(cells, reinterpret_cast<PyArrayObject*>(array.ptr()));
  return array;
}

nb::tuple parts_of(const RaggedArray& cells) {
  return nb::make_tuple(to_python(cells.shape), to_python(cells.values), to_python(View(cells.offsets).copy()),
                        cells.missing.empty() ? nb::none() : to_python(View(cells.missing).copy()));
}

}  // namespace tstore::python
