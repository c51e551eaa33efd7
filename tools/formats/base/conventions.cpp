#include "tools/formats/base/conventions.hpp"

namespace tstore::formats {
namespace {

/// From the root, which is empty, to the name's own.
std::vector<std::string> groups_around(std::string_view name) {
  std::vector<std::string> groups{""};
  for (auto slash = name.find('/'); slash != name.npos; slash = name.find('/', slash + 1))
    groups.emplace_back(name.substr(0, slash + 1));
  return groups;
}

}  // namespace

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
