// Ragged, and packing a list of rows.
#include "tools/python/native/bindings.hpp"
#include "tools/python/native/cells.hpp"
#include "tools/python/native/keys.hpp"
#include "tools/python/native/numpy.hpp"

namespace tstore::python {
namespace {

using namespace nb::literals;

struct TypedRagged {
  explicit TypedRagged(const Tensor& tensor) : cells(tensor), dtype(without_gil([&] { return tensor.dtype(); })) {}

  Ragged cells;
  DType dtype;
};

/// One cell is a str, bytes, an ndarray or None.
nb::object read_ragged(const TypedRagged& tensor, nb::handle key_object, bool outer, nb::handle dtype, bool cast) {
  const Key key(key_object, outer);
  const ReadOptions options{.dtype = optional_dtype_from(dtype), .cast = cast_from(cast)};
  const RaggedArray cells = without_gil([&] { return tensor.cells.read(key.selection(), options); });
  if (!cells.shape.empty() || (is_string(tensor.dtype) && !key.gives_scalar())) return to_python(cells, tensor.dtype);
  if (cells.is_missing(0)) return nb::none();
  if (!is_string(tensor.dtype)) return to_python(cells.values);
  const std::string_view text = *cells.text(0);
  return tensor.dtype == DType::text ? nb::object(nb::str(text.data(), text.size()))
                                     : nb::bytes(text.data(), text.size());
}

/// The values and offsets of a list of packed ndarrays, all of one type and inner shape. None for any other list.
nb::object pack_rows(const nb::list& rows) {
  std::vector<std::int64_t> offsets{0};
  std::vector<PyArrayObject*> arrays;
  for (const nb::handle row : rows) {
    if (!PyArray_CheckExact(row.ptr())) return nb::none();
    auto* array = arrays.emplace_back(reinterpret_cast<PyArrayObject*>(row.ptr()));
    const PyArrayObject* first = arrays.front();
    const int rank = PyArray_NDIM(array);
    if (rank == 0 || rank != PyArray_NDIM(first) || PyArray_DESCR(array) != PyArray_DESCR(first) ||
        !PyArray_ISNUMBER(array) || !PyArray_ISNOTSWAPPED(array) || !PyArray_IS_C_CONTIGUOUS(array) ||
        !std::equal(PyArray_DIMS(array) + 1, PyArray_DIMS(array) + rank, PyArray_DIMS(first) + 1))
      return nb::none();
    offsets.push_back(offsets.back() + PyArray_DIM(array, 0));
  }
  if (arrays.empty()) return nb::none();
  const View first = view_of(rows[0]);
  const View values =
      View::uninitialized(first.dtype(), with_first(offsets.back(), Shape(std::span(first.shape()).subspan(1))));
  char* next = reinterpret_cast<char*>(values.mutable_data());
  for (const PyArrayObject* array : arrays)
    next = std::copy_n(PyArray_BYTES(array), PyArray_NBYTES(const_cast<PyArrayObject*>(array)), next);
  return nb::make_tuple(to_python(values), to_python(View(std::move(offsets))));
}

}  // namespace

void bind_ragged(nb::module_& module) {
  nb::class_<TypedRagged>(module, "Ragged")
      .def(nb::init<const Tensor&>())
      .def(
          "outer_rank", [](const TypedRagged& tensor) { return tensor.cells.rank(); }, without_gil_guard)
      .def("read", read_ragged, "key"_a.none(), "outer"_a, "dtype"_a.none(), "cast"_a = false)
      .def(
          "lengths",
          [](const TypedRagged& tensor, nb::handle key_object) {
            const Key key(key_object, false);
            const View lengths = without_gil([&] { return tensor.cells.lengths(key.selection()); });
            return lengths.ndim() == 0 && key.gives_scalar() ? to_scalar(lengths) : to_python(lengths);
          },
          "key"_a.none())
      .def(
          "write",
          [](const TypedRagged& tensor, nb::handle key_object, bool outer, nb::handle source, bool cast) {
            const Key key(key_object, outer);
            const RaggedArray cells = cells_from(source, tensor.dtype);
            without_gil([&] { tensor.cells.write(key.selection(), cells, cast_from(cast)); });
          },
          "key"_a.none(), "outer"_a, "cells"_a, "cast"_a)
      .def("append", [](const TypedRagged& tensor, nb::handle source, bool cast) {
        const RaggedArray cells = cells_from(source, tensor.dtype);
        return without_gil([&] { return tensor.cells.append(cells, cast_from(cast)); });
      });
  module.def("pack_rows", pack_rows);
}

}  // namespace tstore::python
