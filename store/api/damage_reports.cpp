#include "store/api/damage_reports.hpp"

#include "store/operations/ragged.hpp"
#include "store/schema/ragged_parts.hpp"

namespace tstore {
namespace {

void restate(GenerationReader& reader, const Descriptor& tensor, const std::vector<Damage*>& damage) {
  if (!tensor.is_ragged()) return;
  std::vector<Damage*> of_values;
  std::vector<Box> regions;
  for (Damage* one : damage) {
    if (one->region.shape.empty()) continue;
    if (is_values_name(one->tensor)) {
      of_values.push_back(one);
      regions.push_back(one->region);
    } else {
      one->region = {shape_of_cells(one->region.origin), shape_of_cells(one->region.shape)};
    }
  }
  if (regions.empty()) return;
  regions = cells_with_values_in(reader, tensor, regions);
  for (std::size_t i = 0; i < regions.size(); ++i)
    *of_values[i] = {tensor.name, regions[i], "among its values, " + of_values[i]->cause, of_values[i]->tag};
}

}  // namespace

void restate_in_cells(std::vector<Damage>& damage, OpenCatalog open) {
  std::map<std::pair<std::optional<std::string>, std::string>, std::vector<Damage*>> by_tensor;
  for (Damage& one : damage) {
    if (!one.tensor.empty()) by_tensor[{one.tag, std::string(shown_name(one.tensor))}].push_back(&one);
  }
  for (const auto& entry : by_tensor) {
    const auto& [tag, name] = entry.first;
    try {
      open(tag)->with_pinned_reader(
          [&](GenerationReader& reader) { restate(reader, *reader.require(entry.first.second), entry.second); });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the damage is still named below.
    }
    for (Damage* one : entry.second) {
      if (is_values_name(one->tensor)) *one = {name, {}, "among its values, " + one->cause, tag};
    }
  }
}

}  // namespace tstore
