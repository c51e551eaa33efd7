#include "tools/formats/transfer/slicing.hpp"

#include "mmap/base/text.hpp"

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
  return Selection(std::move(items));
}

}  // namespace tstore::formats
