#include "tools/formats/hdf5/attributes.hpp"

#include <nlohmann/json.hpp>

#include <tstore/time.hpp>
#include <tstore/view.hpp>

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
  if (is_time(element.dtype)) throw Unreadable("it holds dates or durations, which JSON lacks");
  if (kind_of(element.dtype) == DTypeKind::complex) throw Unreadable("it holds complex numbers, which JSON lacks");
  const View memory = View::allocate(element.dtype, {count});
  if (count != 0) check(H5Aread(attribute, element.in_memory, memory.mutable_data()));
  return View(View::Memory{.data = memory.data(),
                           .dtype = element.dtype,
                           .shape = {count},
                           .byte_order = element.byte_order,
                           .owner = memory.owner()});
}

Json::array_t to_json(const View& numbers) {
  Json::array_t values;
  const auto append = [&](const auto& all) { values.assign(all.begin(), all.end()); };
  switch (kind_of(numbers.dtype())) {
    case DTypeKind::boolean:
      for (const std::uint8_t value : numbers.to_vector<std::uint8_t>()) values.emplace_back(value != 0);
      break;
    case DTypeKind::signed_integer: append(numbers.to_vector<std::int64_t>()); break;
    case DTypeKind::unsigned_integer: append(numbers.to_vector<std::uint64_t>()); break;
    default:
      for (const double value : numbers.to_vector<double>()) {
        if (!std::isfinite(value)) throw Unreadable("it holds NaN or infinity, which JSON lacks");
        values.emplace_back(value);
      }
  }
  return values;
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

/// A JSON value seen as an array of any rank.
struct Leaves {
  Shape shape;
  std::vector<const Json*> values;

  /// Nothing if its lists are ragged, or too deep.
  static std::optional<Leaves> of(const Json& root) {
    Leaves leaves{.values = {&root}};
    while (!leaves.values.empty() && leaves.values[0]->is_array()) {
      const std::size_t extent = leaves.values[0]->size();
      const auto is_alike = [&](const Json& list) { return list.is_array() && list.size() == extent; };
      if (leaves.shape.size() == max_rank || !leaves.all(is_alike)) return std::nullopt;
      leaves.shape.push_back(static_cast<std::int64_t>(extent));
      for (const Json* list : std::exchange(leaves.values, {})) {
        for (const Json& value : *list) leaves.values.push_back(&value);
      }
    }
    return leaves;
  }

  template <class Test>
  [[nodiscard]] bool all(const Test& test) const {
    return std::ranges::all_of(values, [&](const Json* value) { return std::invoke(test, *value); });
  }
  template <class T>
  [[nodiscard]] std::vector<T> as() const {
    std::vector<T> converted;
    converted.reserve(values.size());
    for (const Json* value : values) converted.push_back(value->get<T>());
    return converted;
  }
};

bool is_int64(const Json& value) {
  return value.is_number_unsigned() ? std::in_range<std::int64_t>(value.get<std::uint64_t>())
                                    : value.is_number_integer();
}
bool is_double(const Json& value) {
  return value.is_number_float() || (value.is_number() && std::abs(value.get<double>()) < 0x1p53);
}
bool is_c_string(const Json& value) {
  return value.is_string() && value.get_ref<const std::string&>().find('\0') == std::string::npos;
}

/// The parser rounds an integer beyond 64 bits to a double.
bool has_huge_integer(std::string_view numbers) {
  constexpr std::string_view punctuation = "[], \t\r\n";
  constexpr std::size_t digits_of_int64 = 19;
  for (std::size_t start = 0; start < numbers.size();) {
    const std::string_view word = numbers.substr(start, numbers.find_first_of(punctuation, start) - start);
    if (word.size() >= digits_of_int64 && word.find_first_of(".eE") == std::string_view::npos) return true;
    start += word.size() + 1;
  }
  return false;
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

/// Returns false if no one type holds the values exactly.
bool write_leaves(hid_t object, const std::string& name, const Leaves& leaves, std::string_view json) {
  const auto write = [&](DType dtype, const auto& values) {
    write_values(object, name, file_type(dtype), make_space(leaves.shape), values.data());
  };
  if (leaves.all(is_int64)) {
    write(DType::int64, leaves.as<std::int64_t>());
  } else if (leaves.all(&Json::is_number_unsigned)) {
    write(DType::uint64, leaves.as<std::uint64_t>());
  } else if (leaves.all(is_double) && !has_huge_integer(json)) {
    write(DType::float64, leaves.as<double>());
  } else if (leaves.all(&Json::is_boolean)) {
    write(DType::boolean, leaves.as<std::uint8_t>());
  } else if (leaves.all(is_c_string)) {
    write_texts(object, name, leaves.as<std::string>(), leaves.shape);
  } else {
    return leaves.all(&Json::is_string) && write_fixed_texts(object, name, leaves.as<std::string>(), leaves.shape);
  }
  return true;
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

std::string Attribute::json(bool is_netcdf) const {
  const bool is_text = H5Tget_class(type_) == H5T_STRING;
  if (H5Sget_simple_extent_type(space_) == H5S_NULL) {
    if (is_text) return R"("")";
    return is_netcdf ? "[]" : "null";
  }
  Json::array_t values;
  if (is_text) {
    for (const std::string& text : texts()) values.push_back(text_json(text));
  } else {
    values = to_json(read_numbers(attribute_, type_, element_count(shape_)));
  }
  std::string text;
  auto next = values.cbegin();
  append_nested(text, is_netcdf && shape_ == Shape{1} ? Shape() : shape_, next);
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
  const Json value = Json::parse(json);
  if (value.is_null()) {
    write_values(object, name, H5T_IEEE_F64LE, Handle(H5Screate(H5S_NULL)), nullptr);
  } else if (const auto leaves = Leaves::of(value); !leaves || !write_leaves(object, name, *leaves, json)) {
    write_texts(object, name, {json}, {});
  }
}

void write_texts(hid_t object, const std::string& name, const std::vector<std::string>& texts, const Shape& shape) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), &std::string::c_str);
  write_values(object, name, text_type(), make_space(shape), static_cast<const void*>(pointers.data()));
}

}  // namespace tstore::formats::hdf5
