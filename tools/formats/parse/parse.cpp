#include <tstore/parse.hpp>

#include "mmap/base/fail.hpp"
#include "tools/formats/parse/suggest.hpp"
#include "tools/formats/parse/tokens.hpp"

namespace tstore {
namespace {

using namespace tokens;

Slice parse_range(std::string_view text) {
  auto parts = split(text, ':');
  if (parts.size() < 2 || parts.size() > 3) fail<InvalidArgument>("'{}' is not start:stop or start:stop:step", text);
  parts.resize(3);
  const auto bound = [](std::string_view part) {
    return part.empty() || part == "None" ? std::nullopt : std::optional(parse_integer(part));
  };
  const Slice slice{bound(parts[0]), bound(parts[1]), bound(parts[2]).value_or(1)};
  if (slice.step == 0) fail<InvalidArgument>("the step of '{}' is 0", text);
  return slice;
}

Index parse_index(std::string_view text) {
  if (text == "...") return Ellipsis{};
  if (text == "None") return NewAxis{};
  if (unwrap(text, "[]")) {
    if (text.find(':') != std::string_view::npos) fail<InvalidArgument>("write '{}' without the brackets", text);
    std::vector<std::int64_t> positions;
    for (const std::string_view item : list_items(text)) positions.push_back(parse_integer(item));
    return Indices(View(positions).copy());
  }
  if (text.find(':') != std::string_view::npos) return parse_range(text);
  return parse_integer(text);
}

Shape parse_extents(std::string_view text, std::int64_t least) {
  text = trimmed(text);
  if (!unwrap(text, "()")) unwrap(text, "[]");
  Shape shape;
  for (const std::string_view item : list_items(text)) {
    const auto extent = item == "None" ? ragged : to_number<std::int64_t>(item);
    if (!extent) fail<InvalidArgument>("'{}' is not a shape such as 1000,64", text);
    if (*extent < least && item != "None") fail<InvalidArgument>("the extent {} is negative", *extent);
    shape.push_back(*extent);
  }
  return shape;
}

}  // namespace

Shape parse_shape(std::string_view text) { return parse_extents(text, 0); }

Shape parse_open_shape(std::string_view text) { return parse_extents(text, -1); }

Chunks parse_chunks(std::string_view text) {
  if (text == "auto") return Chunking::automatic;
  if (text == "rows") return Chunking::rows;
  if (text == "blocks") return Chunking::blocks;
  if (const std::string hint = suggest(text, {"auto", "rows", "blocks"}, ""); !hint.empty()) {
    fail<InvalidArgument>("'{}' is not a shape; {}", text, hint);
  }
  return parse_open_shape(text);
}

Storage parse_storage(std::string_view text) {
  return parse_either(text, "chunked", "mapped") ? Storage::mapped : Storage::chunked;
}

Selection parse_selection(std::string_view text) {
  text = trimmed(text);
  // An unset shell variable must not turn an assignment to a slice into one to everything.
  if (text.empty()) fail<InvalidArgument>("it is empty; write '...' for the whole tensor");
  unwrap(text, "()");
  std::vector<Index> items;
  for (const std::string_view item : list_items(text)) items.push_back(parse_index(item));
  return Selection(std::move(items));
}

}  // namespace tstore
