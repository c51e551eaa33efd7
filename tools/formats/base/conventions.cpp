#include "tools/formats/base/conventions.hpp"

namespace tstore::formats {

std::vector<std::string> groups_around(std::string_view name) {
  std::vector<std::string> groups{std::string(group_of(name))};
  for (name = group_of(name); !name.empty(); groups.emplace_back(name))
    name = group_of(name.substr(0, name.size() - 1));
  return groups;
}

bool is_coordinate(const Member& member) {
  return member.shape.size() == 1 && member.dims.size() == 1 && last_part(member.name) == member.dims[0];
}

bool counts_dates(const Attributes& attrs) { return text_in(attrs, "units").find(" since ") != std::string::npos; }

std::vector<std::string> bounds_named_by(std::string_view name, const Attributes& attrs) {
  std::vector<std::string> names;
  for (const char* key : {"bounds", "climatology"}) {
    if (attrs.contains(key)) names.push_back(std::string(group_of(name)) + text_in(attrs, key));
  }
  return names;
}

std::optional<long double> netcdf_default_fill(DType dtype) {
  switch (dtype) {
    case DType::int16: return -32767;
    case DType::int32: return -2147483647;
    case DType::int64: return -9223372036854775806;
    case DType::float32:
    case DType::float64: return 9.9692099683868690e+36;
    default: return std::nullopt;
  }
}

AttributeValue value_in(const Attributes& attrs, const std::string& key) {
  const auto found = attrs.find(key);
  return AttributeValue::of_json(found == attrs.end() ? "null" : found->second);
}

std::string text_in(const Attributes& attrs, const std::string& key) {
  return value_in(attrs, key).text().value_or("");
}

Attributes without_types(Attributes attrs) {
  for (auto& [key, json] : attrs) json = AttributeValue::of_json(std::move(json)).untyped_json();
  return attrs;
}

std::set<std::string> unlimited_dims(const Attributes& attrs, std::string_view group) {
  std::set<std::string> dims;
  for (const std::string& outer : groups_around(group)) {
    if (const auto listed = value_in(attrs, outer + unlimited_key).texts()) dims.insert(listed->begin(), listed->end());
  }
  return dims;
}

bool is_in_ome_image(const Attributes& attrs, std::string_view name) {
  return std::ranges::any_of(groups_around(name), [&](const std::string& group) {
    return attrs.contains(group + "multiscales") || attrs.contains(group + "ome");
  });
}

}  // namespace tstore::formats
