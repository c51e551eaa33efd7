#include "tools/formats/transfer/dataset_rules.hpp"

#include <fmt/format.h>

#include <boost/algorithm/string/classification.hpp>
#include <boost/algorithm/string/split.hpp>
#include <numeric>

#include "mmap/base/text.hpp"
#include "tools/formats/base/conventions.hpp"

namespace tstore::formats {
namespace {

bool has_dates(const Member& member) {
  return kind_of(member.dtype) == DTypeKind::datetime || counts_dates(member.attrs);
}

std::vector<std::string> names_referred_to(const Member& member) {
  std::vector<std::string> names;
  const std::string listed =
      fmt::format("{} {} {} {}", text_in(member.attrs, "coordinates"), text_in(member.attrs, "bounds"),
                  text_in(member.attrs, "climatology"), text_in(member.attrs, "grid_mapping"));
  boost::split(names, listed, boost::is_any_of(" :"));
  names.insert(names.end(), member.dims.begin(), member.dims.end());
  return names;
}

/// An inner group sees the dimension, unless it or one between is no NetCDF group, or has its own.
bool shares_dimension(const Catalog& catalog, const std::string& outer, std::string_view name, const std::string& dim) {
  for (const std::string& inner : groups_around(name)) {
    if (inner.size() <= outer.size()) break;
    const auto listed = catalog.attr_value(inner + unlimited_key).value_or(false).texts();
    if (!listed || std::ranges::count(*listed, dim) != 0 || catalog.contains(inner + dim)) return false;
  }
  return true;
}

}  // namespace

Placement place_variable(std::string_view name, const Axes& stored, const Axes& given,
                         const std::vector<std::string>& along) {
  const bool is_named = std::ranges::any_of(stored.dims, [](const std::string& dim) { return !dim.empty(); });
  const auto& dims = is_named ? stored.dims : given.dims;
  const auto is_twice = [&](const std::string& dim) { return std::ranges::count(dims, dim) > 1; };
  const bool is_in_order = dims == given.dims;
  if (stored.shape.size() != given.shape.size() ||
      (!is_in_order && (!std::ranges::is_permutation(dims, given.dims) || std::ranges::any_of(dims, is_twice))))
    fail<InvalidArgument>("{} is stored with the dimensions ({}) and shape {}, not ({}); rename them", quote(name),
                          fmt::join(stored.dims, ", "), to_string(stored.shape), fmt::join(given.dims, ", "));
  Placement placement;
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const std::string& dim = dims[axis];
    const auto own =
        is_in_order ? static_cast<std::int64_t>(axis) : std::ranges::find(given.dims, dim) - given.dims.begin();
    placement.axes.push_back(own);
    if (std::ranges::count(along, dim) != 0) {
      if (is_twice(dim))
        fail<InvalidArgument>("{} has the dimension {} twice, so it can only be written whole", quote(name),
                              quote(dim));
      placement.along.push_back(axis);
    } else if (stored.shape[axis] != given.shape[own]) {
      fail<InvalidArgument>("{} is stored with size {} along {}, not {}; reindex the new data", quote(name),
                            stored.shape[axis], quote(dim), given.shape[own]);
    }
  }
  return placement;
}

bool is_dataset(std::span<const Member* const> members) {
  const auto is_named = [](const Member* member) {
    const std::size_t rank = outer_shape(member->shape).size();
    return rank == 0 || (member->dims.size() >= rank &&
                         std::ranges::none_of(std::span(member->dims).first(rank), &std::string::empty));
  };
  return std::ranges::all_of(members, is_named) &&
         std::ranges::any_of(members, [](const Member* member) { return !member->dims.empty(); });
}

std::string choose_append_dim(std::span<const Member* const> members, const Attributes& attrs) {
  std::set<std::string> all;
  std::set<std::string> unlimited;
  std::set<std::string> dated;
  std::set<std::string> later;
  std::set<std::string> measured;
  for (const Member* member : members) {
    const auto growing = unlimited_dims(attrs, group_of(member->name));
    for (const std::string& dim : member->dims) {
      all.insert(dim);
      if (growing.contains(dim)) unlimited.insert(dim);
      if (&dim != member->dims.data()) later.insert(dim);
    }
    if (!is_coordinate(*member)) continue;
    if (has_dates(*member)) dated.insert(member->dims[0]);
    if (kind_of(member->dtype) == DTypeKind::floating) measured.insert(member->dims[0]);
  }
  std::set<std::string> left = unlimited.empty() ? all : unlimited;
  const auto narrow = [&](const auto& is_likely) {
    if (std::ranges::any_of(left, is_likely)) std::erase_if(left, std::not_fn(is_likely));
  };
  narrow([&](const std::string& dim) { return dated.contains(dim); });
  narrow([&](const std::string& dim) { return !later.contains(dim); });
  if (left.size() > 1)
    fail<InvalidArgument>("it could be appended along any of {}; choose with --append-dim",
                          quote_some(std::vector(left.begin(), left.end())));
  const std::string& dim = *left.begin();
  if (unlimited.empty() && !dated.contains(dim) && measured.contains(dim))
    fail<InvalidArgument>(
        "it has no dimension that is unlimited or has dates, and {} may be a fixed grid; name the one to grow with "
        "--append-dim",
        quote(dim));
  return dim;
}

void add_coordinates(const Contents& contents, std::vector<std::size_t>& chosen, bool is_append) {
  std::map<std::string, std::size_t> others;
  for (std::size_t i = 0; i < contents.members.size(); ++i) {
    if (is_append && contents.members[i].shape.empty() && has_dates(contents.members[i])) continue;
    if (!contents.members[i].skip_reason && !std::ranges::binary_search(chosen, i))
      others.emplace(contents.members[i].name, i);
  }
  for (std::size_t next = 0; next < chosen.size() && !others.empty(); ++next) {
    const Member& member = contents.members[chosen[next]];
    for (const std::string& name : names_referred_to(member)) {
      for (const std::string& group : groups_around(member.name)) {
        if (const auto found = others.extract(group + name)) chosen.push_back(found.mapped());
      }
    }
  }
  std::ranges::sort(chosen);
}

std::map<std::string, const Member*> coordinates_by_bounds(const std::vector<Member>& members) {
  std::map<std::string, const Member*> coordinates;
  for (const Member& member : members) {
    for (std::string& bounds : bounds_named_by(member.name, member.attrs))
      coordinates.emplace(std::move(bounds), &member);
  }
  return coordinates;
}

void check_one_length(const Catalog& catalog, const std::string& group, const std::string& dim) {
  std::optional<std::pair<std::string, std::int64_t>> first;
  for (const std::string& name : catalog.keys(group)) {
    if (!shares_dimension(catalog, group, name, dim)) continue;
    const TensorInfo info = catalog.info(name);
    const auto axis = std::ranges::find(info.dims, dim);
    if (axis == info.dims.end()) continue;
    const std::int64_t length = info.shape[axis - info.dims.begin()];
    if (!first) first = {name, length};
    if (length != first->second)
      fail<InvalidArgument>(
          "the dimension {} would have length {} in {}, and {} in {}; append all that lie along it together, or use "
          "--prefix",
          quote(dim), first->second, quote(first->first), length, quote(name));
  }
}

}  // namespace tstore::formats
