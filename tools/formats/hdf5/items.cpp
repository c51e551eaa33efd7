#include "tools/formats/hdf5/items.hpp"

#include "mmap/base/fail.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/hdf5/attributes.hpp"

namespace tstore::formats::hdf5 {
namespace {

using Layout = Field::Layout;

constexpr int max_nesting = 32;

/// Nothing for a type that may have fields instead.
std::optional<ElementType> try_element(hid_t type) try { return element_type(type); } catch (const Unreadable&) {
  constexpr std::array with_fields{H5T_STRING, H5T_COMPOUND, H5T_ARRAY, H5T_VLEN, H5T_OPAQUE, H5T_REFERENCE};
  if (std::ranges::count(with_fields, H5Tget_class(type)) == 0) throw;
  return std::nullopt;
}

/// As in h5py, only what is marked as UTF-8 is text.
Field string_field(hid_t type, bool& has_pointers) {
  const H5T_str_t padding = H5Tget_strpad(type);
  Field field{.dtype = H5Tget_cset(type) == H5T_CSET_UTF8 ? DType::text : DType::bytes,
              .layout = padding == H5T_STR_NULLTERM   ? Layout::zero_ended
                        : padding == H5T_STR_SPACEPAD ? Layout::space_padded
                                                      : Layout::zero_padded,
              .size = H5Tget_size(type)};
  if (check(H5Tis_variable_str(type)) == 0) return field;
  has_pointers = true;
  field.layout = Layout::c_string;
  if (field.size != sizeof(char*)) throw DamagedFile("its type of string is damaged");
  return field;
}

Field element_field(hid_t type, const ElementType& element) {
  if (!element.verbatim) throw Unreadable("it holds numbers of an odd layout within records or lists");
  Field field{.dtype = element.dtype, .byte_order = element.byte_order, .size = item_size(element.dtype)};
  if (H5Tget_class(type) == H5T_ENUM && element.dtype != DType::boolean) field.attrs["hdf5.enum"] = enum_json(type);
  return field;
}

Field list_field(hid_t type) {
  static_assert(sizeof(hvl_t) == sizeof(Field::Pointed) && offsetof(hvl_t, p) == offsetof(Field::Pointed, values));
  const Handle base(H5Tget_super(type));
  const auto element = try_element(base);
  if (!element) throw Unreadable("it holds lists of something else than numbers");
  Field field = element_field(base, *element);
  field.layout = Layout::pointed;
  field.size = sizeof(hvl_t);
  if (H5Tget_size(type) != field.size) throw DamagedFile("its type of list is damaged");
  return field;
}

std::vector<Field> fields_of(hid_t type, bool& has_pointers, int depth) try {
  if (depth > max_nesting) fail<Unreadable>("its type is nested more than {} deep", max_nesting);
  if (const auto element = try_element(type)) return {element_field(type, *element)};
  const std::size_t size = H5Tget_size(type);
  std::vector<Field> fields;
  const auto add = [&](const Handle& part, const std::string& name, std::size_t offset, const Shape& shape) {
    if (offset > size || std::cmp_greater(byte_count(shape, H5Tget_size(part)), size - offset))
      throw DamagedFile("a part of its type lies outside it");
    add_nested(fields, fields_of(part, has_pointers, depth + 1), name, offset, shape, H5Tget_size(part));
  };
  switch (H5Tget_class(type)) {
    case H5T_STRING: return {string_field(type, has_pointers)};
    case H5T_OPAQUE: return {{.dtype = DType::bytes, .layout = Layout::unpadded, .size = size}};
    case H5T_VLEN: has_pointers = true; return {list_field(type)};
    case H5T_ARRAY: {
      Sizes extents{};
      const int rank = check(H5Tget_array_dims2(type, extents.data()));
      add(Handle(H5Tget_super(type)), "", 0, shape_of(extents, rank));
      return fields;
    }
    case H5T_COMPOUND:
      for (unsigned i = 0, count = check(H5Tget_nmembers(type)); i < count; ++i)
        add(Handle(H5Tget_member_type(type, i)), member_name(type, i), H5Tget_member_offset(type, i), {});
      return fields;
    default: throw Unreadable("it holds references to regions, or within records");
  }
} catch (const Unreadable& reason) {
  return {{.skip_reason = reason.what()}};
}

}  // namespace

ItemType item_type(hid_t dataset) {
  Handle type(H5Dget_type(dataset));
  if (auto element = try_element(type)) {
    const std::size_t bytes = item_size(element->dtype);
    return {std::move(*element), {}, bytes};
  }
  const std::size_t bytes = H5Tget_size(type);
  const bool is_reference = check(H5Tequal(type, H5T_STD_REF_OBJ)) != 0;
  bool has_pointers = false;
  std::vector<Field> fields =
      is_reference ? std::vector<Field>{{.dtype = DType::text, .layout = Layout::c_string, .size = bytes}}
                   : fields_of(type, has_pointers, 0);
  if (fields.size() == 1 && fields[0].layout == Layout::pointed && fields[0].dtype == DType::uint8 &&
      check(H5Aexists(dataset, bytes_mark)) != 0)
    fields[0].dtype = DType::bytes;
  Member member;
  set_fields(member, std::move(fields), bytes);
  if (member.skip_reason) throw Unreadable(*member.skip_reason);
  if (member.fields.empty()) throw Unreadable("its records have no fields");
  return {{DType::uint8, std::endian::little, std::move(type), !has_pointers},
          std::move(member.fields),
          bytes,
          has_pointers,
          is_reference};
}

}  // namespace tstore::formats::hdf5
