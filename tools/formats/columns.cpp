#include "tools/formats/columns.hpp"

#include <nlohmann/json.hpp>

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
        "its columns are not those of {}: column {} is {:.100}, not {:.100}; reorder or rename them, "
        "or import it under another name",
        owner, i + 1, (*theirs)[i].dump(), (*ours)[i].dump());
  }
}

}  // namespace tstore::formats
