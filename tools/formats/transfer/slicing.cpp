#include "tools/formats/transfer/slicing.hpp"

#include "mmap/base/text.hpp"
#include "tools/formats/base/conventions.hpp"

namespace tstore::formats {
namespace {

bool takes_all(const Index& index) {
  const auto* slice = std::get_if<Slice>(&index);
  return slice != nullptr && slice->start.value_or(0) == 0 && !slice->stop && slice->step == 1;
}

/// The name of the axis that each item of the selection cuts. Empty for one that cuts none, or none with a name.
std::vector<std::string> cut_dims(const TensorInfo& tensor, const std::vector<Index>& items) {
  const auto takes_axis = [](const Index& item) {
    return !std::holds_alternative<Ellipsis>(item) && !std::holds_alternative<NewAxis>(item);
  };
  std::vector<std::string> names;
  std::size_t axis = 0;
  for (const Index& item : items) {
    if (std::holds_alternative<Ellipsis>(item)) axis += tensor.shape.size() - std::ranges::count_if(items, takes_axis);
    if (!takes_axis(item)) continue;
    names.push_back(axis < tensor.dims.size() && !takes_all(item) ? tensor.dims[axis] : "");
    ++axis;
  }
  return names;
}

void list_coordinate(Attributes& attrs, const std::string& key, std::string_view name) {
  const std::string listed = text_in(attrs, key);
  if (attrs.contains(key) && !value_in(attrs, key).text()) return;
  if (name.find(' ') != name.npos || fmt::format(" {} ", listed).find(fmt::format(" {} ", name)) != name.npos) return;
  attrs[key] = AttributeValue(fmt::format("{}{}{}", listed, listed.empty() ? "" : " ", name)).json();
}

}  // namespace

void check_slicing(std::span<const TensorInfo> tensors, const ExportOptions& options) {
  if (!options.isel.empty() && !options.slice.items().empty())
    throw InvalidArgument("an export takes a slice or an isel, not both");
  for (const auto& item : options.isel) {
    const auto has_it = [&](const TensorInfo& tensor) { return std::ranges::count(tensor.dims, item.first) != 0; };
    if (item.first.empty() || std::ranges::none_of(tensors, has_it))
      fail<NotFound>("no tensor has an axis {}", quote(item.first));
  }
  std::vector<std::string> known(options.slice.items().size());
  for (const TensorInfo& tensor : tensors) {
    for (std::size_t i = 0; const std::string& dim : cut_dims(tensor, options.slice.items())) {
      std::string& first = known[i++];
      if (first.empty()) first = dim;
      if (!dim.empty() && dim != first)
        fail<InvalidArgument>(
            "the slice would cut {} in some tensors, and {} in {}; name the axis, with --isel DIM=INDEX", quote(first),
            quote(dim), quote(tensor.name));
    }
  }
}

Selection selection_for(const TensorInfo& tensor, const ExportOptions& options) {
  if (options.isel.empty()) return options.slice;
  std::vector<Index> items;
  for (const std::string& dim :
       std::span(tensor.dims).first(std::min(tensor.dims.size(), outer_shape(tensor.shape).size()))) {
    const auto found = options.isel.find(dim);
    items.push_back(found == options.isel.end() ? Slice() : found->second);
  }
  if (std::ranges::count_if(items, [](const Index& item) { return std::holds_alternative<Indices>(item); }) > 1)
    fail<Unsupported>("only one axis of {} can be cut by a list; give the others a range", quote(tensor.name));
  return Selection::outer(std::move(items));
}

void mark_scalar_coordinates(Contents& contents, std::span<const TensorInfo> tensors, const ExportOptions& options) {
  // By the name of each coordinate that has lost its axis: whether a variable lists it.
  std::map<std::string, bool> scalars;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const Member& member = contents.members[i];
    if (member.shape.empty() && !options.isel.empty() &&
        is_coordinate({.name = member.name, .shape = tensors[i].shape, .dims = tensors[i].dims}))
      scalars.emplace(member.name, false);
  }
  for (std::size_t i = 0; i < tensors.size() && !scalars.empty(); ++i) {
    Member& member = contents.members[i];
    if (scalars.contains(member.name)) continue;
    for (const std::string& dim : tensors[i].dims) {
      for (const std::string& group : groups_around(member.name)) {
        const auto found = scalars.find(group + dim);
        if (found == scalars.end()) continue;
        list_coordinate(member.attrs, "coordinates", dim);
        found->second = found->second || group == group_of(member.name);
        break;
      }
    }
  }
  for (const auto& [name, is_listed] : scalars) {
    if (!is_listed) list_coordinate(contents.attrs, std::string(group_of(name)) + "coordinates", last_part(name));
  }
}

}  // namespace tstore::formats
