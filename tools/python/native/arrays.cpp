#include "tools/python/native/arrays.hpp"

#include <nanobind/ndarray.h>

#include <tstore/time.hpp>

#define TSTORE_IMPORTS_NUMPY
#include "tools/python/native/numpy.hpp"

namespace tstore::python {
namespace {

/// By DType number. Never released.
std::array<PyArray_Descr*, UINT8_MAX + 1> descriptors{};

PyArray_Descr* descriptor_of(DType dtype) { return descriptors[static_cast<std::size_t>(dtype)]; }

nb::object checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

DType dtype_of_descriptor(PyArray_Descr* descriptor) {
  for (const DType dtype : all_dtypes) {
    if (descriptor_of(dtype)->type_num == descriptor->type_num) return dtype;
  }
  if (PyDataType_ISDATETIME(descriptor)) {
    const nb::object dtype = nb::borrow(reinterpret_cast<PyObject*>(descriptor)).attr("newbyteorder")("=");
    for (int unit = 0; unit < time_unit_count; ++unit) {
      for (const DType time : {datetime64(static_cast<TimeUnit>(unit)), timedelta64(static_cast<TimeUnit>(unit))}) {
        if (dtype.equal(to_python(time))) return time;
      }
    }
  }
  // C's long and long long are two NumPy types of one size.
  if (descriptor->type_num == NPY_LONGLONG) return DType::int64;
  if (descriptor->type_num == NPY_ULONGLONG) return DType::uint64;
  throw InvalidType(
      std::string(
          "tstore holds numbers of up to 64 bits, times in a plain unit, text and bytes, and has no type for ") +
      nb::str(nb::handle(reinterpret_cast<PyObject*>(descriptor))).c_str());
}

nb::capsule owner_of(const View& view) {
  using Owner = std::shared_ptr<const void>;
  return {new Owner(view.owner()), [](void* owner) noexcept { delete static_cast<Owner*>(owner); }};
}

nb::dlpack::dtype_code dlpack_code(DType dtype) {
  using enum nb::dlpack::dtype_code;
  if (dtype == DType::bfloat16) return Bfloat;
  if (dtype == DType::float8_e4m3fn) return Float8_E4M3FN;
  if (dtype == DType::float8_e5m2) return Float8_E5M2;
  if (dtype == DType::float8_e8m0fnu) return Float8_E8M0FNU;
  if (dtype == DType::float8_e4m3fnuz) return Float8_E4M3FNUZ;
  if (dtype == DType::float8_e5m2fnuz) return Float8_E5M2FNUZ;
  if (!is_number(dtype)) throw nb::buffer_error("DLPack has no dates or durations");
  constexpr std::array by_kind{Bool, Int, UInt, Float, Complex};
  return by_kind[static_cast<std::size_t>(kind_of(dtype))];
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  nb::module_::import_("ml_dtypes");  // Gives NumPy the names of bfloat16 and the float8 types.
  const nb::object make_dtype = nb::module_::import_("numpy").attr("dtype");
  const auto keep = [](DType dtype, nb::object descriptor) {
    descriptors[static_cast<std::size_t>(dtype)] = reinterpret_cast<PyArray_Descr*>(descriptor.release().ptr());
  };
  for (std::size_t number = 0; number < descriptors.size(); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (is_element_type(dtype)) keep(dtype, make_dtype(std::string(to_string(dtype)).c_str()));
  }
  keep(DType::text, nb::module_::import_("numpy.dtypes").attr("StringDType")(nb::arg("na_object") = nb::none()));
  keep(DType::bytes, make_dtype("O"));
}

bool is_ndarray(nb::handle object) { return PyArray_Check(object.ptr()); }

bool is_numpy_bool(nb::handle object) { return PyArray_IsScalar(object.ptr(), Bool); }

nb::object as_ndarray(nb::handle object) {
  if (PyArray_CheckExact(object.ptr())) return nb::borrow(object);
  // Never released.
  static PyObject* convert = nullptr;
  if (convert == nullptr) convert = nb::getattr(nb::module_::import_("tstore._values"), "as_index").release().ptr();
  return nb::handle(convert)(object);
}

DType dtype_from(nb::handle dtype) {
  if (!PyArray_DescrCheck(dtype.ptr())) throw InvalidType("a numpy.dtype is needed");
  auto* descriptor = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
  if (descriptor->type_num == NPY_VSTRING || descriptor->type_num == NPY_UNICODE) return DType::text;
  if (descriptor->type_num == NPY_OBJECT || descriptor->type_num == NPY_STRING) return DType::bytes;
  return dtype_of_descriptor(descriptor);
}

std::optional<DType> optional_dtype_from(nb::handle dtype) {
  return dtype.is_none() ? std::nullopt : std::optional(dtype_from(dtype));
}

nb::object to_python(DType dtype) { return nb::borrow(reinterpret_cast<PyObject*>(descriptor_of(dtype))); }

Shape shape_from(nb::handle integers) {
  Shape shape;
  for (const nb::handle integer : integers) {
    // The least number would pass for `ragged`.
    shape.push_back(integer.is_none() ? ragged
                                      : std::max(PyNumber_AsSsize_t(integer.ptr(), PyExc_ValueError), ragged + 1));
    if (PyErr_Occurred() != nullptr) throw nb::python_error();
  }
  return shape;
}

nb::tuple to_python(const Shape& shape) {
  const nb::object extents = checked(PyArray_IntTupleFromIntp(static_cast<int>(shape.size()), shape.begin()));
  if (std::ranges::count(shape, ragged) == 0) return nb::borrow<nb::tuple>(extents);
  nb::list with_none(extents);
  with_none[std::ranges::find(shape, ragged) - shape.begin()] = nb::none();
  return nb::tuple(with_none);
}

nb::tuple to_python(const Box& box) {
  nb::list slices;
  for (std::size_t axis = 0; axis < box.shape.size(); ++axis)
    slices.append(nb::slice(nb::int_(box.origin[axis]), nb::int_(box.origin[axis] + box.shape[axis]), nb::none()));
  return nb::tuple(slices);
}

View view_of(nb::handle ndarray) {
  if (!is_ndarray(ndarray))
    throw InvalidType(std::string("an ndarray is needed, not ") + nb::inst_name(ndarray).c_str());
  auto* array = reinterpret_cast<PyArrayObject*>(ndarray.ptr());
  const auto rank = static_cast<std::size_t>(PyArray_NDIM(array));
  return View(View::Memory{.data = PyArray_DATA(array),
                           .dtype = dtype_of_descriptor(PyArray_DESCR(array)),
                           .shape = Shape(std::span(PyArray_DIMS(array), rank)),
                           .strides = Shape(std::span(PyArray_STRIDES(array), rank)),
                           .writable = PyArray_ISWRITEABLE(array) != 0,
                           .byte_order = PyArray_ISBYTESWAPPED(array) ? std::endian::big : std::endian::little});
}

nb::object to_python(const View& view) {
  PyArray_Descr* descriptor = descriptor_of(view.dtype());
  Py_INCREF(descriptor);
  nb::object array = checked(PyArray_NewFromDescr(
      &PyArray_Type, descriptor, static_cast<int>(view.ndim()), view.shape().begin(), view.strides().begin(),
      const_cast<std::byte*>(view.data()), view.writable() ? NPY_ARRAY_WRITEABLE : 0, nullptr));
  if (view.data() != nullptr &&
      PyArray_SetBaseObject(reinterpret_cast<PyArrayObject*>(array.ptr()), owner_of(view).release().ptr()) < 0) {
    throw nb::python_error();
  }
  return array;
}

nb::object to_scalar(const View& view) {
  return checked(PyArray_Return(reinterpret_cast<PyArrayObject*>(to_python(view).release().ptr())));
}

nb::object to_dlpack(const View& view) {
  const std::vector<std::size_t> shape(view.shape().begin(), view.shape().end());
  const nb::dlpack::dtype dtype{static_cast<std::uint8_t>(dlpack_code(view.dtype())),
                                static_cast<std::uint8_t>(8 * item_size(view.dtype())), 1};
  return nb::ndarray<nb::array_api>(view.mutable_data(), shape.size(), shape.data(), owner_of(view), nullptr, dtype,
                                    nb::device::cpu::value)
      .cast();
}

void flag_dlpack(nb::handle capsule, std::uint64_t flags) {
  // The start of DLManagedTensorVersioned. nanobind has no way to say that an array is a copy.
  struct Head {
    std::uint32_t major;
    std::uint32_t minor;
    void* manager;
    void (*deleter)(Head*);
    std::uint64_t flags;
  };
  const char* const name = "dltensor_versioned";
  if (PyCapsule_IsValid(capsule.ptr(), name) != 0)
    static_cast<Head*>(PyCapsule_GetPointer(capsule.ptr(), name))->flags |= flags;
}

}  // namespace tstore::python
