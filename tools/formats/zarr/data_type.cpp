#include "tools/formats/zarr/data_type.hpp"

#include <boost/beast/core/detail/base64.hpp>

#include "buffers/view/copy.hpp"
#include "tools/formats/base/fields.hpp"
#include "tools/formats/base/packed.hpp"

namespace tstore::formats::zarr {
namespace {

ItemType single(const Field& field) { return {{field}, field.size}; }

ItemType varying(DType dtype) {
  return single({.dtype = dtype, .layout = Field::Layout::pointed, .size = sizeof(Field::Pointed)});
}

void add_part(ItemType& record, const Json& name, ItemType part, const Shape& shape) {
  if (!name.is_string()) fail<DamagedFile>("a field of its type has no name");
  if (part.bytes == 0 || part.varies()) fail<Lacking>("its field {} has no fixed size", quote(name.get<std::string>()));
  const std::uint64_t bytes = packed_bytes({.shape = shape, .cell_bytes = static_cast<std::int64_t>(part.bytes)});
  if (!name.get<std::string>().empty())
    add_nested(record.fields, std::move(part.fields), name.get<std::string>(), record.bytes, shape, part.bytes);
  record.bytes = std::min<std::uint64_t>(record.bytes + bytes, UINT32_MAX);
}

/// The limit on the nesting of JSON bounds the recursion.
ItemType v2_fixed_type(const Json& type) {
  if (!type.is_array()) return single(field_coded(Extension(type, "dtype").name));
  ItemType record;
  for (const Json& field : type) {
    const Json extents = field.is_array() && field.size() == 3 ? field[2] : Json::array();
    const auto is_extent = [](const Json& extent) { return extent.is_number_unsigned() && extent <= INT32_MAX; };
    if (!field.is_array() || field.size() < 2 || !extents.is_array() ||
        !std::all_of(extents.begin(), extents.end(), is_extent))
      fail<DamagedFile>("a field of its 'dtype' is malformed");
    add_part(record, field[0], v2_fixed_type(field[1]), Shape(extents.get<std::vector<std::int64_t>>()));
  }
  return record;
}

std::string bytes_from_base64(std::string_view text) {
  namespace base64 = boost::beast::detail::base64;
  std::string bytes(text.size(), '\0');
  bytes.resize(base64::decode(bytes.data(), text.data(), text.size()).first);
  return bytes;
}

}  // namespace

Field field_coded(std::string_view code) {
  const std::string_view name = code == "complex_float32"   ? "complex64"
                                : code == "complex_float64" ? "complex128"
                                                            : code;
  for (const DType dtype : all_dtypes) {
    if (to_string(dtype) == name) return {.dtype = dtype, .size = item_size(dtype)};
  }
  return numpy_field(code);
}

ItemType v2_type(const Json& type, Json& filters) {
  if (type != "|O") return v2_fixed_type(type);
  if (!filters.is_array() || filters.empty()) fail<DamagedFile>("it holds objects, and names no codec for them");
  const Extension codec(filters[0], "codec", "id");
  filters.erase(0);
  if (codec.name == "vlen-utf8" || codec.name == "vlen-bytes")
    return varying(codec.name == "vlen-utf8" ? DType::text : DType::bytes);
  if (codec.name != "vlen-array" || !codec["dtype"].is_string())
    fail<Lacking>("it holds Python objects, by the codec {}", quote(codec.name));
  const Field value = field_coded(codec["dtype"].get<std::string>());
  if (value.skip_reason || is_string(value.dtype)) lack("type of lists", codec["dtype"].get<std::string>());
  ItemType lists = varying(value.dtype);
  lists.fields[0].byte_order = value.byte_order;
  return lists;
}

ItemType v3_type(const Json& json) {
  const Extension type(json, "data type");
  const auto sized = [&](char letter, std::size_t unit) {
    if (!type["length_bytes"].is_number_unsigned()) fail<DamagedFile>("its type has no 'length_bytes'");
    return single(numpy_field(fmt::format("<{}{}", letter, type["length_bytes"].get<std::size_t>() / unit)));
  };
  if (type.name == "string") return varying(DType::text);
  if (type.name == "bytes" || type.name == "variable_length_bytes") return varying(DType::bytes);
  if (type.name == "fixed_length_utf32") return sized('U', sizeof(char32_t));
  if (type.name == "null_terminated_bytes") return sized('S', 1);
  if (type.name == "raw_bytes") return sized('V', 1);
  if ((type.name == "numpy.datetime64" || type.name == "numpy.timedelta64") && type["unit"].is_string()) {
    const std::string unit = type["unit"] == "\u03BCs" ? "us" : type["unit"].get<std::string>();
    const std::string factor =
        type["scale_factor"] == 1 || type["scale_factor"].is_null() ? "" : type["scale_factor"].dump();
    return single(numpy_field(fmt::format("<{}8[{}{}]", type.name == "numpy.datetime64" ? 'M' : 'm', factor, unit)));
  }
  if ((type.name == "structured" || type.name == "struct") && type["fields"].is_array()) {
    ItemType record;
    for (const Json& field : type["fields"]) {
      const bool is_pair = field.is_array() && field.size() == 2;
      add_part(record, is_pair ? field[0] : field_of(field, "name"),
               v3_type(is_pair ? field[1] : field_of(field, "data_type")), {});
    }
    return record;
  }
  const Field field = field_coded(type.name);
  if (field.skip_reason || to_string(field.dtype).front() != type.name.front())
    fail<Lacking>("it holds a type that tstore lacks ({})", quote(type.name));
  return single(field);
}

std::string type_json(DType dtype) {
  if (is_string(dtype)) return dtype == DType::text ? R"("string")" : R"("variable_length_bytes")";
  const std::string_view name = to_string(dtype);
  if (!is_time(dtype)) return fmt::format(R"("{}")", name);
  const std::size_t bracket = name.find('[');
  return fmt::format(R"({{"name": "numpy.{}", "configuration": {{"unit": "{}", "scale_factor": 1}}}})",
                     name.substr(0, bracket), name.substr(bracket + 1, name.size() - bracket - 2));
}

View parse_item_fill(const Json& fill, const Member& member) {
  const Field& first = member.fields.front();
  const bool is_text = first.name.empty() && first.dtype == DType::text;
  const std::string given = fill.is_string() ? fill.get<std::string>() : "";
  const std::string bytes = is_text ? given : bytes_from_base64(given);
  if (first.layout == Field::Layout::pointed) {
    const auto owner =
        std::make_shared<std::pair<Field::Pointed, std::string>>(Field::Pointed{}, is_string(first.dtype) ? bytes : "");
    owner->first = {owner->second.size(), owner->second.data()};
    return View(View::Memory{.data = &owner->first, .shape = {sizeof(Field::Pointed)}, .owner = owner});
  }
  const auto characters = std::ranges::count_if(bytes, [](char byte) { return (byte & 0xC0) != 0x80; });
  if ((is_text ? characters * std::int64_t{sizeof(char32_t)} : std::ssize(bytes)) > member.cell_bytes)
    fail<DamagedFile>("its fill value is longer than its type");
  const View item = View::allocate(DType::uint8, {member.cell_bytes});
  if (is_text) {
    const View points = padded(RaggedArray::of({bytes}), {}, first);
    const auto as_points = [&](const View& view, std::endian order) {
      return View(View::Memory{.data = view.data(),
                               .dtype = DType::uint32,
                               .shape = {member.cell_bytes / 4},
                               .writable = true,
                               .byte_order = order});
    };
    as_points(item, first.byte_order).assign(as_points(points, std::endian::little));
  } else if (fill.is_object()) {
    for (const Field& field : member.fields) {
      const Json value = field_of(fill, field.name.substr(1).c_str());
      if (is_string(field.dtype) || field.skip_reason || value.is_null()) continue;
      View(View::Memory{.data = item.data() + field.offset,
                        .dtype = field.dtype,
                        .writable = true,
                        .byte_order = field.byte_order})
          .assign(parse_fill_value(value.dump(), field.dtype));
    }
  } else {
    std::ranges::copy(bytes_of(bytes), item.mutable_data());
  }
  return item;
}

}  // namespace tstore::formats::zarr
