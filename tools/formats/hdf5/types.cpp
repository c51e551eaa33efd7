#include "tools/formats/hdf5/types.hpp"

#include <boost/algorithm/string/case_conv.hpp>

#include <tstore/view.hpp>

#include "mmap/base/fail.hpp"
#include "tools/formats/base/fields.hpp"

namespace tstore::formats::hdf5 {
namespace {

/// A float laid out as in IEEE 754: a sign, an exponent, and a fraction with an implied leading 1.
struct FloatLayout {
  DType dtype;
  std::size_t exponent_bits;
  std::size_t fraction_bits;

  [[nodiscard]] std::size_t sign_position() const { return exponent_bits + fraction_bits; }
  [[nodiscard]] std::size_t bias() const { return (std::size_t{1} << (exponent_bits - 1)) - 1; }
};
constexpr auto float_layouts = std::to_array<FloatLayout>(
    {{DType::float16, 5, 10}, {DType::bfloat16, 8, 7}, {DType::float32, 8, 23}, {DType::float64, 11, 52}});

std::endian byte_order_of(hid_t type) {
  const H5T_order_t order = check(H5Tget_order(type));
  if (order != H5T_ORDER_LE && order != H5T_ORDER_BE) throw Unreadable("its byte order is neither little nor big");
  return order == H5T_ORDER_LE ? std::endian::little : std::endian::big;
}

ElementType as_stored(hid_t type, DType dtype, std::endian byte_order) {
  return {dtype, byte_order, Handle(H5Tcopy(type)), true};
}

/// One of an odd width, such as 24 bits or 12 of 16, is widened.
ElementType integer_type(hid_t type, bool is_signed) {
  const std::size_t bits = H5Tget_precision(type);
  const std::size_t size = H5Tget_size(type);
  if (size > sizeof(std::int64_t)) fail<Unreadable>("it holds integers of {} bits", 8 * size);
  if (bits == 0 || check(H5Tget_offset(type)) + bits > 8 * size) throw Unreadable("its type of integer is damaged");
  const DType dtype = parse_dtype(fmt::format("{}int{}", is_signed ? "" : "u", 8 * std::bit_ceil(size)));
  if (bits == 8 * item_size(dtype)) return as_stored(type, dtype, byte_order_of(type));
  return {dtype, std::endian::little, file_type(dtype), false};
}

ElementType float_type(hid_t type) {
  std::array<std::size_t, 5> fields{};
  check(H5Tget_fields(type, &fields[0], &fields[1], &fields[2], &fields[3], &fields[4]));
  for (const FloatLayout& layout : float_layouts) {
    const std::array<std::size_t, 5> expected{layout.sign_position(), layout.fraction_bits, layout.exponent_bits, 0,
                                              layout.fraction_bits};
    if (fields == expected && H5Tget_size(type) == item_size(layout.dtype) && H5Tget_ebias(type) == layout.bias() &&
        H5Tget_norm(type) == H5T_NORM_IMPLIED) {
      return as_stored(type, layout.dtype, byte_order_of(type));
    }
  }
  fail<Unreadable>("it holds {}floats of {} bits, {} of them the fraction, which tstore lacks",
                   H5Tget_size(type) > sizeof(double) ? "long double " : "", H5Tget_precision(type), fields[4]);
}

ElementType enum_type(hid_t type) {
  const Handle base(H5Tget_super(type));
  if (H5Tget_class(base) != H5T_INTEGER) throw Unreadable("it holds an enumeration that is not of integers");
  const ElementType integer = element_type(base);
  if (!integer.verbatim || H5Tget_size(type) != item_size(integer.dtype)) {
    throw Unreadable("it holds an enumeration of an odd width");
  }
  return as_stored(type, integer.dtype, integer.byte_order);
}

bool is_bool(hid_t type) {
  if (H5Tget_size(type) != 1 || H5Tget_nmembers(type) != 2) return false;
  auto members = enum_members(type);
  std::ranges::sort(members);
  return members == decltype(members){{"FALSE", "0"}, {"TRUE", "1"}};
}

/// h5py calls the parts r and i, MATLAB real and imag, and others re and im.
bool has_complex_names(hid_t type) {
  std::string names = member_name(type, 0) + '/' + member_name(type, 1);
  boost::to_lower(names, std::locale::classic());
  return names == "r/i" || names == "real/imag" || names == "re/im";
}

ElementType complex_type(hid_t type) {
  if (H5Tget_nmembers(type) != 2 || !has_complex_names(type)) throw Unreadable("it holds records");
  const Handle real(H5Tget_member_type(type, 0));
  const Handle imaginary(H5Tget_member_type(type, 1));
  if (H5Tget_class(real) != H5T_FLOAT || check(H5Tequal(real, imaginary)) == 0) {
    throw Unreadable("it holds complex numbers whose parts are not floats of one type");
  }
  const ElementType part = float_type(real);
  const std::size_t size = item_size(part.dtype);
  if (size < sizeof(float)) throw Unreadable("it holds complex numbers with parts of 16 bits, which tstore lacks");
  Handle packed(H5Tcreate(H5T_COMPOUND, 2 * size));
  for (const unsigned i : {0, 1}) check(H5Tinsert(packed, member_name(type, i).c_str(), i * size, real));
  const bool verbatim = check(H5Tequal(type, packed)) != 0;
  return {size == sizeof(float) ? DType::complex64 : DType::complex128, part.byte_order, std::move(packed), verbatim};
}

/// h5py keeps what HDF5 lacks as opaque bytes, with NumPy's code in their tag.
constexpr std::string_view numpy_tag = "NUMPY:";

ElementType time_type(hid_t type) {
  if (H5Tget_class(type) != H5T_OPAQUE) throw Unreadable("it holds a type that tstore lacks");
  const std::unique_ptr<char, herr_t (*)(void*)> tag(H5Tget_tag(type), H5free_memory);
  const std::string_view code = tag ? tag.get() : "";
  const Field field = code.starts_with(numpy_tag) ? numpy_field(code.substr(numpy_tag.size())) : Field();
  if (!is_time(field.dtype) || H5Tget_size(type) != field.size) throw Unreadable("it holds opaque bytes");
  return as_stored(type, field.dtype, field.byte_order);
}

Handle make_time(DType dtype) {
  Handle type(H5Tcreate(H5T_OPAQUE, item_size(dtype)));
  check(H5Tset_tag(type, fmt::format("{}<{}", numpy_tag, numpy_code(dtype)).c_str()));
  return type;
}

Handle make_float(const FloatLayout& layout) {
  Handle type(H5Tcopy(H5T_IEEE_F64LE));
  check(
      H5Tset_fields(type, layout.sign_position(), layout.fraction_bits, layout.exponent_bits, 0, layout.fraction_bits));
  check(H5Tset_size(type, item_size(layout.dtype)));
  check(H5Tset_ebias(type, layout.bias()));
  return type;
}

Handle make_integer(hid_t model, DType dtype) {
  Handle type(H5Tcopy(model));
  check(H5Tset_size(type, item_size(dtype)));
  return type;
}

Handle make_bool() {
  Handle type(H5Tenum_create(H5T_STD_I8LE));
  for (const std::int8_t value : std::array<std::int8_t, 2>{0, 1})
    check(H5Tenum_insert(type, value == 0 ? "FALSE" : "TRUE", &value));
  return type;
}

Handle make_complex(DType dtype) {
  const hid_t part = dtype == DType::complex64 ? H5T_IEEE_F32LE : H5T_IEEE_F64LE;
  Handle type(H5Tcreate(H5T_COMPOUND, item_size(dtype)));
  check(H5Tinsert(type, "r", 0, part));
  check(H5Tinsert(type, "i", item_size(dtype) / 2, part));
  return type;
}

}  // namespace

std::string member_name(hid_t type, unsigned index) {
  const std::unique_ptr<char, herr_t (*)(void*)> name(H5Tget_member_name(type, index), H5free_memory);
  if (!name) fail_library();
  return name.get();
}

ElementType element_type(hid_t type) {
  switch (check(H5Tget_class(type))) {
    case H5T_INTEGER: return integer_type(type, check(H5Tget_sign(type)) == H5T_SGN_2);
    case H5T_BITFIELD: {
      ElementType bits = integer_type(type, false);
      if (!bits.verbatim) throw Unreadable("it holds bit fields of an odd width");
      return bits;
    }
    case H5T_FLOAT: return float_type(type);
    case H5T_ENUM: {
      ElementType integer = enum_type(type);
      if (is_bool(type)) integer.dtype = DType::boolean;
      return integer;
    }
    case H5T_COMPOUND: return complex_type(type);
    case H5T_STRING: throw Unreadable("it holds text");
    case H5T_REFERENCE: throw Unreadable("it holds references");
    case H5T_VLEN: throw Unreadable("it holds lists of varying length");
    case H5T_ARRAY: throw Unreadable("its elements are themselves arrays");
    case H5T_TIME: throw Unreadable("it holds dates");
    default: return time_type(type);
  }
}

std::vector<std::pair<std::string, std::string>> enum_members(hid_t type) {
  const ElementType integer = enum_type(type);
  std::uint64_t bits = 0;
  const View value(View::Memory{.data = &bits, .dtype = integer.dtype, .byte_order = integer.byte_order});
  std::vector<std::pair<std::string, std::string>> members;
  for (unsigned i = 0, count = check(H5Tget_nmembers(type)); i < count; ++i) {
    check(H5Tget_member_value(type, i, &bits));
    members.emplace_back(member_name(type, i), integer.dtype == DType::uint64
                                                   ? std::to_string(value.item<std::uint64_t>())
                                                   : std::to_string(value.item<std::int64_t>()));
  }
  return members;
}

bool has_file_type(DType dtype) {
  return kind_of(dtype) != DTypeKind::floating || std::ranges::count(float_layouts, dtype, &FloatLayout::dtype) != 0;
}

Handle file_type(DType dtype) {
  switch (kind_of(dtype)) {
    case DTypeKind::boolean: return make_bool();
    case DTypeKind::signed_integer: return make_integer(H5T_STD_I64LE, dtype);
    case DTypeKind::unsigned_integer: return make_integer(H5T_STD_U64LE, dtype);
    case DTypeKind::complex: return make_complex(dtype);
    case DTypeKind::datetime:
    case DTypeKind::timedelta: return make_time(dtype);
    case DTypeKind::text: return text_type();
    case DTypeKind::bytes: return Handle(H5Tvlen_create(H5T_STD_U8LE));
    default: return make_float(*std::ranges::find(float_layouts, dtype, &FloatLayout::dtype));
  }
}

Handle text_type() {
  Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, H5T_VARIABLE));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  return type;
}

}  // namespace tstore::formats::hdf5
