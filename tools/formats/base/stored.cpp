#include "tools/formats/base/stored.hpp"

#include <algorithm>
#include <iterator>
#include <set>

#include "tools/formats/base/conventions.hpp"

namespace tstore::formats {
namespace {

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

std::optional<CellSet> written_cells_of(const Tensor& tensor, const TensorInfo& info, const Region& region) {
  // Listing this many chunks takes no longer than exporting one.
  constexpr std::int64_t listed_per_exported = 256;
  struct Dense {};
  const std::int64_t elements = element_count(region.shape());
  if (info.storage != Storage::chunked || elements == 0 || region.shape().empty() || tensor.is_ragged())
    return std::nullopt;
  const std::int64_t chunks = elements / element_count(region.chunks());
  CellSet cells(region.shape(), region.chunks());
  std::int64_t listed = 0;
  std::int64_t written = 0;
  const auto list = [&](Region::Visit take) {
    tensor.for_each_written([&](const Box& chunk) {
      if (++listed / listed_per_exported > chunks) throw Dense();
      take(chunk);
    });
  };
  try {
    region.for_each_part_in(list, [&](const Box& part) {
      written += element_count(part.shape);
      if (written > elements / 2) throw Dense();
      cells.add(part);
    });
  } catch (const Dense&) {
    return std::nullopt;
  }
  return cells;
}

}  // namespace tstore::formats
