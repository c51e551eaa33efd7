#include "tools/formats/transfer/exported_attrs.hpp"

#include <algorithm>
#include <iterator>
#include <set>

namespace tstore::formats {
namespace {

/// Up to and including the last slash.
std::string_view group_of(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }

bool any_starts_with(const std::vector<std::string>& sorted, std::string_view prefix) {
  const auto first = std::lower_bound(sorted.begin(), sorted.end(), prefix);
  return first != sorted.end() && first->starts_with(prefix);
}

/// Loaders of safetensors ask which framework laid out the weights, and that tells nothing of the other tensors.
bool names_framework(std::string_view key, std::string_view json) {
  constexpr auto frameworks = std::to_array<std::string_view>({R"("pt")", R"("tf")", R"("flax")", R"("mlx")"});
  return key == "format" && std::ranges::count(frameworks, json) != 0;
}

}  // namespace

Attributes attrs_belonging_to(const Catalog& catalog, std::vector<std::string> names) {
  Attributes attrs = catalog.attrs();
  if (attrs.empty()) return attrs;
  std::ranges::sort(names);
  std::vector<std::string> others;
  std::ranges::set_difference(catalog.keys(), names, std::back_inserter(others));
  std::set<std::string_view> parents;
  for (const std::string& name : names) parents.insert(group_of(name));

  const auto belongs = [&](std::string_view key, std::string_view json) {
    const std::string_view group = group_of(key);
    if (any_starts_with(names, group) && !any_starts_with(others, group)) return true;
    if (!parents.contains(group) || any_starts_with(others, key)) return false;
    return !group.empty() || names_framework(key, json);
  };
  std::erase_if(attrs, [&](const auto& attribute) { return !belongs(attribute.first, attribute.second); });
  return attrs;
}

}  // namespace tstore::formats
