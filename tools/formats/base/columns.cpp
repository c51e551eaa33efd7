#include "tools/formats/base/columns.hpp"

#include <map>
#include <nlohmann/json.hpp>

#include "mmap/base/text.hpp"

namespace tstore::formats {
namespace {

using Json = nlohmann::json;

/// Only lists of plain values count, since copying or comparing nested ones could exhaust the stack.
std::optional<Json> columns_in(const Attributes& attrs) {
  const auto found = attrs.find(columns_key);
  if (found == attrs.end()) return std::nullopt;
  Json names = Json::parse(found->second, nullptr, false);
  const auto is_plain = [](const Json& name) { return name.is_primitive(); };
  if (!names.is_array() || !std::all_of(names.begin(), names.end(), is_plain)) return std::nullopt;
  return {std::move(names)};
}

std::string shown(const Json& name) { return name.is_string() ? quote(name.get<std::string>()) : name.dump(); }

}  // namespace

void slice_columns(Attributes& attrs, const Shape& shape, const Region& region) {
  const auto names = columns_in(attrs);
  if (!names || shape.empty()) return;
  const Shape& sliced = region.shape();
  if (shape.size() == 1 && names->size() == 1) {  // A single column.
    if (sliced.size() > 1 && sliced[sliced.size() - 1] != 1) attrs.erase(columns_key);
    return;
  }
  if (std::cmp_not_equal(names->size(), shape[shape.size() - 1])) {
    // Names that do not fit the tensor must not come to fit the slice.
    if (sliced != shape) attrs.erase(columns_key);
    return;
  }
  const auto positions = region.columns();
  if (!positions) {
    attrs.erase(columns_key);
    return;
  }
  Json kept = Json::array();
  for (const std::int64_t position : *positions) kept.push_back((*names)[position]);
  if (kept != *names) attrs[columns_key] = kept.dump();
}

void check_same_columns(const Attributes& known, std::string_view owner, const Attributes& added) {
  const auto ours = columns_in(known);
  const auto theirs = columns_in(added);
  if (!ours || !theirs) return;
  // Another number of columns is another shape, which has a message of its own.
  for (std::size_t i = 0; i < std::min(ours->size(), theirs->size()); ++i) {
    if ((*ours)[i] == (*theirs)[i]) continue;
    fail<InvalidArgument>(
        "its columns are not those of {}: column {} is {}, not {}; reorder or rename them, "
        "or import it under another name",
        owner, i + 1, shown((*theirs)[i]), shown((*ours)[i]));
  }
}

std::optional<std::vector<std::int64_t>> match_columns(const Member& member, const Tensor& tensor,
                                                       const Region& region) {
  const auto theirs = columns_in(member.attrs);
  const auto own_names = theirs ? tensor.attr(columns_key) : std::nullopt;
  if (!own_names) return std::nullopt;
  Attributes sliced{{columns_key, *own_names}};
  slice_columns(sliced, tensor.shape(), region);
  const auto ours = columns_in(sliced);
  if (!ours || *ours == *theirs) return std::nullopt;
  // A row of the file may go down one column of the tensor, and its names are then those of rows.
  if (ours->size() == 1 && theirs->size() > 1) return std::nullopt;

  std::multimap<Json, std::int64_t> positions;
  for (std::int64_t position = 0; const Json& name : *theirs) positions.emplace(name, position++);
  std::vector<std::int64_t> sources;
  for (const Json& name : *ours) {
    const std::size_t count = positions.count(name);
    if (count != 1) {
      fail<InvalidArgument>(
          "it has {} column called {}, which the selection has; rename its columns, choose others with --slice, or "
          "skip a CSV's header with --skip-lines to assign by position",
          count == 0 ? "no" : "more than one", shown(name));
    }
    sources.push_back(positions.find(name)->second);
  }
  const bool is_on_last_axis = !member.shape.empty() && member.shape[member.shape.size() - 1] == std::ssize(*theirs);
  return is_on_last_axis && ours->size() == theirs->size() ? std::optional(std::move(sources)) : std::nullopt;
}

}  // namespace tstore::formats
