#include "tools/formats/hdf5/attributes.hpp"

#include <nlohmann/json.hpp>

#include <tstore/attribute_value.hpp>

#include "mmap/base/fail.hpp"
#include "mmap/base/text.hpp"
#include "tools/formats/hdf5/types.hpp"

namespace tstore::formats::hdf5 {
namespace {

using Json = nlohmann::json;

constexpr double max_values = 1 << 20;
constexpr double max_stored_bytes = 16 << 20;

/// Memory for an attribute's values, for whose varying parts the library allocates more.
template <class Value>
class VaryingValues {
 public:
  VaryingValues(hid_t attribute, hid_t type, hid_t space, std::size_t count)
      : type_(type), space_(space), values_(count) {
    if (count != 0) check(H5Aread(attribute, type, static_cast<void*>(values_.data())));
  }
  ~VaryingValues() {
    if (!values_.empty()) H5Dvlen_reclaim(type_, space_, H5P_DEFAULT, static_cast<void*>(values_.data()));
  }
  VaryingValues(const VaryingValues&) = delete;
  VaryingValues& operator=(const VaryingValues&) = delete;

  [[nodiscard]] auto begin() const { return values_.begin(); }
  [[nodiscard]] auto end() const { return values_.end(); }

 private:
  hid_t type_;
  hid_t space_;
  std::vector<Value> values_;
};

View read_numbers(hid_t attribute, hid_t type, std::int64_t count) {
  const ElementType element = element_type(type);
  const View memory = View::allocate(element.dtype, {count});
  if (count != 0) check(H5Aread(attribute, element.in_memory, memory.mutable_data()));
  return View(View::Memory{.data = memory.data(),
                           .dtype = element.dtype,
                           .shape = {count},
                           .byte_order = element.byte_order,
                           .owner = memory.owner()});
}

bool is_untagged_opaque(hid_t type) {
  if (H5Tget_class(type) != H5T_OPAQUE) return false;
  const std::unique_ptr<char, decltype(&H5free_memory)> tag(H5Tget_tag(type), H5free_memory);
  return tag == nullptr || *tag == '\0';
}

Json text_json(const std::string& text) {
  if (!is_utf8(text)) throw Unreadable("its text is not UTF-8");
  return text;
}

void append_nested(std::string& text, std::span<const std::int64_t> shape, Json::array_t::const_iterator& next) {
  if (shape.empty()) {
    text += (next++)->dump();
    return;
  }
  text += '[';
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    if (i != 0) text += ',';
    append_nested(text, shape.subspan(1), next);
  }
  text += ']';
}

void write_values(hid_t object, const std::string& name, hid_t type, hid_t space, const void* values) {
  const Handle properties(H5Pcreate(H5P_ATTRIBUTE_CREATE));
  check(H5Pset_char_encoding(properties, H5T_CSET_UTF8));
  const Handle attribute(H5Acreate2(object, name.c_str(), type, space, properties, H5P_DEFAULT));
  if (values != nullptr) check(H5Awrite(attribute, type, values));
}

/// Only strings of a fixed width can hold a NUL. Returns false if a list has no padding that keeps all its texts, or
/// would be mostly padding.
bool write_fixed_texts(hid_t object, const std::string& name, const std::vector<std::string>& texts,
                       const Shape& shape) {
  const auto any_ends_with = [&](char last) {
    return std::ranges::any_of(texts, [&](const std::string& text) { return text.ends_with(last); });
  };
  const char pad = any_ends_with('\0') ? ' ' : '\0';
  const std::size_t width = std::ranges::max_element(texts, {}, &std::string::size)->size();
  if (any_ends_with(pad) || static_cast<double>(width * texts.size()) > max_stored_bytes) return false;
  std::string all;
  for (const std::string& text : texts) all.append(text).append(width - text.size(), pad);
  const Handle type(H5Tcopy(H5T_C_S1));
  check(H5Tset_size(type, width));
  check(H5Tset_cset(type, H5T_CSET_UTF8));
  check(H5Tset_strpad(type, pad == ' ' ? H5T_STR_SPACEPAD : H5T_STR_NULLPAD));
  write_values(object, name, type, make_space(shape), all.data());
  return true;
}

/// Gathers the texts of regular lists of any rank. Returns false for anything else.
bool gather_texts(const Json& value, std::span<const std::int64_t> shape, std::vector<std::string>& texts) {
  if (shape.empty() && value.is_string()) texts.push_back(value.get<std::string>());
  if (shape.empty()) return value.is_string();
  return value.is_array() && std::ssize(value) == shape[0] &&
         std::ranges::all_of(value, [&](const Json& item) { return gather_texts(item, shape.subspan(1), texts); });
}

bool write_if_texts(hid_t object, const std::string& name, const Json& value) {
  Shape shape;
  for (const Json* list = &value; list->is_array() && !list->empty() && shape.size() < max_rank; list = &list->front())
    shape.push_back(std::ssize(*list));
  std::vector<std::string> texts;
  if (!gather_texts(value, shape, texts)) return false;
  if (std::ranges::any_of(texts, [](const std::string& text) { return text.find('\0') != std::string::npos; }))
    return write_fixed_texts(object, name, texts, shape);
  write_texts(object, name, texts, shape);
  return true;
}

void write_bytes(hid_t object, const std::string& name, const std::string& bytes) {
  const Handle type(H5Tcreate(H5T_OPAQUE, bytes.size()));
  write_values(object, name, type, make_space({}), bytes.data());
}

}  // namespace

bool is_bookkeeping(std::string_view name) {
  constexpr auto names = std::to_array<std::string_view>({labels_attribute, "DIMENSION_LIST", "REFERENCE_LIST",
                                                          "_NCProperties", "_Netcdf4Coordinates", "_Netcdf4Dimid",
                                                          "_nc3_strict", "MATLAB_fields", bytes_mark});
  return std::ranges::count(names, name) != 0;
}

std::vector<std::string> attribute_names(hid_t object) {
  std::vector<std::string> names;
  const auto add = [](hid_t, const char* name, const H5A_info_t*, void* result) -> herr_t {
    try {
      static_cast<std::vector<std::string>*>(result)->emplace_back(name);
      return 0;
    } catch (const std::exception&) {
      return -1;
    }
  };
  check(H5Aiterate2(object, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, add, &names));
  std::ranges::sort(names);
  return names;
}

std::optional<Attribute> Attribute::find(hid_t object, const std::string& name) {
  if (check(H5Aexists(object, name.c_str())) == 0) return std::nullopt;
  return Attribute(Handle(H5Aopen(object, name.c_str(), H5P_DEFAULT)));
}

Attribute::Attribute(Handle attribute)
    : attribute_(std::move(attribute)),
      type_(H5Aget_type(attribute_)),
      space_(H5Aget_space(attribute_)),
      shape_(H5Sget_simple_extent_type(space_) == H5S_NULL ? Shape{0} : shape_of_space(space_)) {
  // An empty list counts as a value.
  double values = 1;
  for (const std::int64_t extent : shape_) values *= std::max(static_cast<double>(extent), 1.0);
  if (values > max_values || values * static_cast<double>(H5Tget_size(type_)) > max_stored_bytes) {
    fail<Unreadable>("it is past the limits for an attribute, of {} values and 16 MiB", max_values);
  }
}

std::string Attribute::json() const {
  const bool is_text = H5Tget_class(type_) == H5T_STRING;
  if (H5Sget_simple_extent_type(space_) == H5S_NULL) return is_text ? R"("")" : "null";
  if (shape_.empty() && is_untagged_opaque(type_)) {
    std::string bytes(H5Tget_size(type_), '\0');
    check(H5Aread(attribute_, type_, bytes.data()));
    return AttributeValue::of_bytes(bytes).json();
  }
  if (!is_text) return AttributeValue(read_numbers(attribute_, type_, element_count(shape_)).reshape(shape_)).json();
  const std::vector<std::string> all = texts();
  if (shape_.empty() && !is_utf8(all[0])) return AttributeValue::of_bytes(all[0]).json();
  Json::array_t values;
  for (const std::string& text : all) values.push_back(text_json(text));
  std::string text;
  auto next = values.cbegin();
  append_nested(text, shape_, next);
  return text;
}

std::vector<std::string> Attribute::texts() const {
  if (H5Tget_class(type_) != H5T_STRING) throw Unreadable("it does not hold text");
  const std::size_t count = element_count(shape_);
  std::vector<std::string> texts;
  if (check(H5Tis_variable_str(type_)) != 0) {
    for (const char* text : VaryingValues<char*>(attribute_, type_, space_, count)) {
      texts.emplace_back(text == nullptr ? "" : text);
    }
    return texts;
  }
  const std::size_t width = H5Tget_size(type_);
  std::string all(count * width, '\0');
  if (!all.empty()) check(H5Aread(attribute_, type_, all.data()));
  const H5T_str_t padding = H5Tget_strpad(type_);
  for (std::size_t i = 0; i < count; ++i) {
    const std::string_view text = std::string_view(all).substr(i * width, width);
    const char pad = padding == H5T_STR_SPACEPAD ? ' ' : '\0';
    texts.emplace_back(text.substr(0, padding == H5T_STR_NULLTERM ? text.find(pad) : text.find_last_not_of(pad) + 1));
  }
  return texts;
}

std::vector<double> Attribute::numbers() const {
  return read_numbers(attribute_, type_, element_count(shape_)).to_vector<double>();
}

std::vector<haddr_t> Attribute::first_references() const {
  if (H5Tget_class(type_) != H5T_VLEN || check(H5Tequal(Handle(H5Tget_super(type_)), H5T_STD_REF_OBJ)) == 0) {
    throw Unreadable("it does not hold lists of references");
  }
  const Handle lists(H5Tvlen_create(H5T_STD_REF_OBJ));
  std::vector<haddr_t> addresses;
  for (const hvl_t& list : VaryingValues<hvl_t>(attribute_, lists, space_, element_count(shape_))) {
    addresses.push_back(list.len == 0 ? HADDR_UNDEF : *static_cast<const hobj_ref_t*>(list.p));
  }
  return addresses;
}

std::string enum_json(hid_t type) {
  std::string text = "{";
  for (const auto& [name, value] : enum_members(type)) {
    text += fmt::format("{}{}:{}", text.size() > 1 ? "," : "", text_json(name).dump(), value);
  }
  return text + '}';
}

void write_json(hid_t object, const std::string& name, const std::string& json) {
  const Json parsed = Json::parse(json);
  const auto value = AttributeValue::of_json(json);
  if (parsed.is_null()) {
    write_values(object, name, H5T_IEEE_F64LE, Handle(H5Screate(H5S_NULL)), nullptr);
  } else if (const auto elements = value.elements()) {
    const View packed = elements->copy(has_file_type(elements->dtype()) ? elements->dtype() : DType::float32);
    write_values(object, name, file_type(packed.dtype()), make_space(packed.shape()),
                 packed.size() == 0 ? nullptr : packed.data());
  } else if (const auto bytes = value.bytes(); bytes && !bytes->empty()) {
    write_bytes(object, name, *bytes);
  } else if (!write_if_texts(object, name, parsed)) {
    write_texts(object, name, {json}, {});
  }
}

void write_dimension_list(hid_t dataset, const std::vector<hobj_ref_t>& scales) {
  std::vector<hvl_t> lists(scales.size());
  std::ranges::transform(scales, lists.begin(), [](const hobj_ref_t& scale) {
    return hvl_t{1, const_cast<hobj_ref_t*>(&scale)};
  });
  write_values(dataset, "DIMENSION_LIST", Handle(H5Tvlen_create(H5T_STD_REF_OBJ)), make_space({std::ssize(lists)}),
               lists.data());
}

void write_scale(hid_t dataset, const std::string& name, const std::vector<ScaleUse>& uses) {
  for (const auto& [key, text] : {std::pair("CLASS", std::string("DIMENSION_SCALE")), {"NAME", name}}) {
    const Handle type(H5Tcopy(H5T_C_S1));
    check(H5Tset_size(type, text.size() + 1));
    write_values(dataset, key, type, make_space({}), text.c_str());
  }
  if (uses.empty()) return;
  const Handle use(H5Tcreate(H5T_COMPOUND, sizeof(ScaleUse)));
  check(H5Tinsert(use, "dataset", offsetof(ScaleUse, dataset), H5T_STD_REF_OBJ));
  check(H5Tinsert(use, "dimension", offsetof(ScaleUse, axis), H5T_NATIVE_INT));
  write_values(dataset, "REFERENCE_LIST", use, make_space({std::ssize(uses)}), uses.data());
}

void write_texts(hid_t object, const std::string& name, const std::vector<std::string>& texts, const Shape& shape) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  write_values(object, name, text_type(), make_space(shape), static_cast<const void*>(pointers.data()));
}

}  // namespace tstore::formats::hdf5
