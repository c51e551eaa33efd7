// NumPy arrays as views, and back. Everything here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <tstore/view.hpp>

namespace tstore::python {

namespace nb = nanobind;

/// Call once, before the rest.
void import_numpy();

[[nodiscard]] bool is_ndarray(nb::handle object);
[[nodiscard]] bool is_numpy_bool(nb::handle object);
/// As numpy.asarray, but raises ValueError for masked or missing elements.
[[nodiscard]] nb::object as_ndarray(nb::handle object);

/// Takes a numpy.dtype in either byte order. Any of strings is text or bytes, and that of objects is bytes. Throws
/// InvalidType for one that tstore lacks.
[[nodiscard]] DType dtype_from(nb::handle dtype);
/// Nothing for None.
[[nodiscard]] std::optional<DType> optional_dtype_from(nb::handle dtype);
[[nodiscard]] nb::object to_python(DType dtype);

[[nodiscard]] Shape shape_from(nb::handle integers);
[[nodiscard]] nb::tuple to_python(const Shape& shape);
/// The slices that select it.
[[nodiscard]] nb::tuple to_python(const Box& box);

/// Borrows an ndarray's memory, so the caller keeps the array alive.
[[nodiscard]] View view_of(nb::handle ndarray);
/// An ndarray that shares the view's memory, and keeps its owner alive.
[[nodiscard]] nb::object to_python(const View& view);
/// A NumPy scalar, for a view of rank 0.
[[nodiscard]] nb::object to_scalar(const View& view);
/// An object with __dlpack__ that shares the view's memory, and keeps its owner alive.
[[nodiscard]] nb::object to_dlpack(const View& view);
/// Adds DLPack's flags to a capsule that no consumer has yet. One from before DLPack 1.0 has no room for them.
void flag_dlpack(nb::handle capsule, std::uint64_t flags);

}  // namespace tstore::python
