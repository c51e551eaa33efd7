// How the variables of a dataset join those in a store: what grows, along which axis, and what must be equal.
#pragma once

#include "tools/formats/base/format.hpp"

namespace tstore::formats {

struct Axes {
  std::vector<std::string> dims;
  Shape shape;
};

struct Placement {
  /// The given variable's axis for each of the stored one's.
  Shape axes;
  /// The stored one's axes that grow, or of which a part is written. With none, the two must have equal values.
  std::vector<std::size_t> along;
};

/// Matches axes by name, or by position where the stored ones have none. Throws InvalidArgument if they do not pair up,
/// or differ in length on any but those `along`.
[[nodiscard]] Placement place_variable(std::string_view name, const Axes& stored, const Axes& given,
                                       const std::vector<std::string>& along);

/// Whether there are axes, and all have names.
[[nodiscard]] bool is_dataset(std::span<const Member* const> members);
/// The only unlimited dimension, else the only one of dates, else the only one that is always first. Throws
/// InvalidArgument.
[[nodiscard]] std::string choose_append_dim(std::span<const Member* const> members, const Attributes& attrs);
/// Adds the coordinates and bounds that the chosen members name, and keeps the file's order. An append gets no
/// single date, which differs from file to file.
void add_coordinates(const Contents& contents, std::vector<std::size_t>& chosen, bool is_append);
/// The members that have bounds, by the names of those. The two share their units.
[[nodiscard]] std::map<std::string, const Member*> coordinates_by_bounds(const std::vector<Member>& members);
/// Throws InvalidArgument unless the tensors that share a group's dimension agree on its length.
void check_one_length(const Catalog& catalog, const std::string& group, const std::string& dim);

}  // namespace tstore::formats
