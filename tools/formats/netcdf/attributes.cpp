#include "tools/formats/netcdf/attributes.hpp"

#include "mmap/base/text.hpp"
#include "tools/formats/base/conventions.hpp"
#include "tools/formats/netcdf/types.hpp"

namespace tstore::formats::netcdf {
namespace {

constexpr std::size_t max_attribute_values = 1 << 20;
constexpr std::size_t max_attribute_characters = 16 << 20;

AttributeValue text_or_bytes(const std::string& text) {
  return is_utf8(text) ? AttributeValue(text) : AttributeValue::of_bytes(text);
}

AttributeValue read_strings(Owner owner, const AttributeHeader& header) {
  std::vector<char*> pointers(header.count);
  check_status(
      TSTORE_NC(get_att)(owner.group, owner.variable, header.name.c_str(), static_cast<void*>(pointers.data())));
  std::vector<std::string> texts(pointers.size());
  std::ranges::transform(pointers, texts.begin(), [](const char* text) { return text == nullptr ? "" : text; });
  TSTORE_NC(free_string)(pointers.size(), pointers.data());
  if (texts.size() == 1) return text_or_bytes(texts[0]);
  if (!std::ranges::all_of(texts, [](const std::string& text) { return is_utf8(text); }))
    throw Unreadable("its text is not UTF-8");
  return AttributeValue::of_texts(texts);
}

/// The narrowest of NetCDF's types that holds it.
std::optional<View> as_netcdf_numbers(const std::optional<View>& elements) {
  if (!elements || elements->ndim() > 1) return std::nullopt;
  const DType dtype = elements->dtype();
  if (type_for(dtype)) return elements->copy();
  if (dtype == DType::boolean) return elements->copy(DType::int8);
  return kind_of(dtype) == DTypeKind::floating ? std::optional(elements->copy(DType::float32)) : std::nullopt;
}

}  // namespace

std::vector<AttributeHeader> attributes_of(Owner owner) {
  int count = 0;
  check_status(TSTORE_NC(inq_varnatts)(owner.group, owner.variable, &count));
  std::vector<AttributeHeader> headers(count);
  for (int number = 0; AttributeHeader & header : headers) {
    Name name;
    check_status(TSTORE_NC(inq_attname)(owner.group, owner.variable, number++, name.data()));
    header.name = name.text();
    check_status(TSTORE_NC(inq_att)(owner.group, owner.variable, name.data(), &header.type, &header.count));
  }
  return headers;
}

AttributeValue read_attribute(Owner owner, const AttributeHeader& header) {
  if (header.count > (header.type == NC_CHAR ? max_attribute_characters : max_attribute_values))
    throw Unreadable("it is past the limits for an attribute, of 2^20 values and 16 MiB");
  if (header.type == NC_STRING) return read_strings(owner, header);
  const auto dtype = header.type == NC_CHAR ? DType::uint8 : dtype_for(without_enum(owner.group, header.type));
  if (!dtype) throw Unreadable("it holds records, lists or opaque items");
  const View values = View::allocate(*dtype, {static_cast<std::int64_t>(header.count)});
  if (header.count > 0)
    check_status(TSTORE_NC(get_att)(owner.group, owner.variable, header.name.c_str(), values.mutable_data()));
  if (header.type != NC_CHAR) return header.count == 1 ? values.reshape({}) : values;
  std::string text(text_of({values.data(), header.count}));
  text.resize(text.find_last_not_of('\0') + 1);  // C programs often count the end of their strings.
  return header.name == fill_key ? AttributeValue::of_bytes(text) : text_or_bytes(text);
}

std::optional<std::string> write_attribute(Owner owner, const std::string& key, const AttributeValue& value) {
  if (key.find('\0') != std::string::npos) return "its name has a zero byte";
  const auto put = [&](nc_type type, std::size_t count, const void* values) {
    return TSTORE_NC(put_att)(owner.group, owner.variable, key.c_str(), type, count, values);
  };
  const auto has_zero = [](const std::string& text) { return text.find('\0') != std::string::npos; };
  int status = NC_NOERR;
  if (const auto numbers = as_netcdf_numbers(value.elements())) {
    status = put(*type_for(numbers->dtype()), numbers->size(), numbers->data());
  } else if (const auto texts = value.texts(); texts && std::ranges::none_of(*texts, has_zero)) {
    std::vector<const char*> pointers(texts->size());
    std::ranges::transform(*texts, pointers.begin(), &std::string::c_str);
    status = put(NC_STRING, pointers.size(), static_cast<const void*>(pointers.data()));
  } else {
    const auto plain = AttributeValue::of_json(value.untyped_json());
    const std::string text = value.bytes().value_or(plain.text().value_or(plain.json()));
    status = put(NC_CHAR, text.size(), text.data());
  }
  if (status == NC_EBADNAME || status == NC_EMAXNAME || status == NC_ENAMEINUSE) return TSTORE_NC(strerror)(status);
  check_status(status);
  return std::nullopt;
}

}  // namespace tstore::formats::netcdf
