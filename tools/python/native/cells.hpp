// Text, bytes and ragged rows as Python has them, and back. Everything here needs the GIL.
#pragma once

#include <tstore/ragged_array.hpp>
#include "tools/python/native/arrays.hpp"

namespace tstore::python {

/// From the tuple (shape, values, offsets, missing or None), whose values it borrows, or from an ndarray of objects, of
/// which each is None, or a str or bytes as `dtype` says.
[[nodiscard]] RaggedArray cells_from(nb::handle source, DType dtype);
/// Text and bytes as an ndarray. Ragged rows as that tuple.
[[nodiscard]] nb::object to_python(const RaggedArray& cells, DType dtype);
/// That tuple, for any type.
[[nodiscard]] nb::tuple parts_of(const RaggedArray& cells);

}  // namespace tstore::python
