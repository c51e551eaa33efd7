// The input is an array's document, of either version, then a NUL, then the bytes of each of its chunks or shards.
#include "tools/formats/zarr/array_reader.hpp"
#include "tools/formats/zarr/fill_value.hpp"
#include "tools/formats/zarr/metadata.hpp"

namespace tstore::formats::zarr {
namespace {

/// Larger pieces are valid, and only slow the search.
bool is_small(const Layout& layout) {
  constexpr std::uint64_t limit = 1 << 12;
  const auto is_small_shard = [](const Sharding& shard) { return shard.index.bytes <= limit; };
  return layout.chunk.bytes <= limit && layout.shards.size() <= 2 && std::ranges::all_of(layout.shards, is_small_shard);
}

void check_fill_value(const View& value) {
  const View again = parse_fill_value(fill_value_json(value), value.dtype());
  if (kind_of(value.dtype()) == DTypeKind::boolean) return;
  if (std::memcmp(again.data(), value.data(), item_size(value.dtype())) != 0) std::abort();
}

void read_corner(Node node, Bytes stored) {
  const Member& member = node.member;
  if (!node.is_array || !member.fill_value) return;
  check_fill_value(*member.fill_value);
  encode_xarray_mask(node.member.attrs, member.dtype);
  if (element_count(member.shape) == 0 || !is_small(node.layout)) return;

  node.layout.separator = node.layout.separator.value_or('.');
  ArrayReader reader(member, node.layout, "", [&](const std::string&) { return Stored::in_memory({stored}); });
  Box box = whole(member.shape);
  std::int64_t room = 64;
  for (std::int64_t& extent : box.shape) {
    extent = std::min({extent, room, std::int64_t{5}});
    room /= extent;
  }
  reader.read(box, View::allocate(member.dtype, box.shape));
  reader.for_each_block(box.origin, [](const Box&) { return true; });
}

void fuzz(std::string_view input) {
  const std::string_view document = input.substr(0, input.find('\0'));
  const Bytes stored = bytes_of(input.substr(std::min(document.size() + 1, input.size())));
  for (const bool is_v3 : {true, false}) {
    try {
      read_corner(is_v3 ? parse_v3(document) : parse_v2(document, true, parse_attributes(document)), stored);
    } catch (const DamagedFile&) {
      continue;
    } catch (const Unsupported&) {
      continue;
    }
  }
}

}  // namespace
}  // namespace tstore::formats::zarr

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  tstore::formats::zarr::fuzz(tstore::text_of(std::as_bytes(std::span(data, size))));
  return 0;
}
