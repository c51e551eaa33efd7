#include "store/replica/manifest.hpp"

#include <set>

#include <tstore/checks.hpp>

#include "buffers/codecs/codec.hpp"
#include "index/key.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/text.hpp"
#include "store/schema/checks.hpp"

namespace tstore {
namespace {

constexpr std::size_t max_map_bytes = 2 << 20;
constexpr std::uint64_t max_payload_overhead = 1 << 20;
constexpr std::int64_t max_remote_chunk_bytes = 256 << 20;

Id id_of(std::string_view name) { return checksum(bytes_of(name)) | 1U; }

void write_attrs(WireWriter& writer, const Attributes& attrs) {
  writer.field(static_cast<std::uint32_t>(attrs.size()));
  for (const auto& [key, value] : attrs) writer.data(key).data(value);
}

Attributes read_attrs(WireReader& reader) {
  Attributes attrs;
  for (auto left = reader.field<std::uint32_t>(); left > 0; --left) {
    const std::string key(reader.data());
    attrs[key] = reader.data();
  }
  check_attributes(attrs);
  return attrs;
}

bool is_in_grid(const Descriptor& tensor, std::string_view place) {
  std::string again;
  std::string_view rest = place;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    const std::uint64_t coordinate = index::take_number(rest);
    if (tensor.shape[axis] == 0 || std::cmp_greater(coordinate, (tensor.shape[axis] - 1) / tensor.chunks[axis]))
      return false;
    index::append_number(again, coordinate);
  }
  return again == place;
}

void check_description(const ManifestEntry& entry) {
  const Descriptor& tensor = entry.tensor;
  check_name(shown_name(tensor.name));
  if (tensor.mapped() || !tensor.persistent || tensor.tail || (entry.was_mapped && !tensor.constant))
    fail<InvalidArgument>("{} is of a kind that is never pushed", quote(tensor.name));
  check_shape(tensor.shape, tensor.dtype);
  if (std::ranges::any_of(tensor.chunks, [](std::int64_t extent) { return extent < 1; }))
    fail<InvalidArgument>("{} has empty chunks", quote(tensor.name));
  check_shape(tensor.chunks, tensor.dtype);
  if (byte_count(tensor.chunks, item_size(tensor.dtype)) > max_remote_chunk_bytes)
    fail<InvalidArgument>("{} has chunks of shape {}", quote(tensor.name), to_string(tensor.chunks));
  for (const std::string& dim : tensor.dims) {
    if (!dim.empty()) check_name(dim);
  }
  check_name(tensor.codec);
  if (const auto codec = find_stored_codec(tensor.codec); codec->available()) codec->check_type(tensor.dtype);
  if (std::ranges::any_of(Bytes(tensor.fill_value).subspan(item_size(tensor.dtype)),
                          [](std::byte byte) { return byte != std::byte{0}; }))
    fail<InvalidArgument>("{} has a fill value that is too long", quote(tensor.name));
}

bool can_be_spans(const Descriptor& spans) {
  const std::size_t rank = spans.shape.size();
  return spans.dtype == DType::int64 && rank > (is_string(spans.cell_type) ? 0 : 1) && spans.shape[rank - 1] == 2 &&
         spans.chunks[rank - 1] == 2 && spans.fills_with_zero_bytes();
}

bool can_be_values(const Descriptor& values, const Descriptor& spans) {
  if (values.is_ragged() || values.shape.empty() || !same_rows(values.shape, values.chunks) ||
      (values.dims.empty() != spans.dims.empty() && !is_string(spans.cell_type)))
    return false;
  if (is_string(spans.cell_type)) return values.dtype == DType::uint8 && values.shape.size() == 1;
  return values.dtype == spans.cell_type && spans.shape.size() + values.shape.size() <= max_rank + 1;
}

ManifestEntry read_entry(WireReader& reader, Generation generation) {
  ManifestEntry entry{Descriptor::decode(0, generation, reader.data()), reader.field<std::uint8_t>() != 0,
                      read_attrs(reader)};
  check_description(entry);
  entry.tensor.id = id_of(entry.tensor.name);
  if (entry.tensor.is_ragged()) entry.tensor.values = id_of(values_name(entry.tensor.name));
  for (auto left = reader.field<std::uint32_t>(); left > 0; --left) {
    MapReference map{std::string(reader.data()), Extent::read(reader, max_map_bytes)};
    if (!entry.maps.empty() && map.first_place <= entry.maps.back().first_place)
      fail<InvalidArgument>("the maps of {} are out of order", quote(entry.tensor.name));
    entry.maps.push_back(std::move(map));
  }
  return entry;
}

void check_parts(const Manifest& manifest, const ManifestEntry& entry) {
  const Descriptor& tensor = entry.tensor;
  bool fits = true;
  if (is_values_name(tensor.name)) {
    const ManifestEntry* spans = manifest.find(shown_name(tensor.name));
    fits = spans != nullptr && spans->tensor.is_ragged() && !entry.was_mapped && can_be_values(tensor, spans->tensor);
  } else if (tensor.is_ragged()) {
    fits = manifest.find(values_name(tensor.name)) != nullptr && !entry.was_mapped && can_be_spans(tensor);
  }
  if (!fits) fail<InvalidArgument>("the two parts of {} do not fit", quote(shown_name(tensor.name)));
}

}  // namespace

Manifest Manifest::decode(std::string_view bytes, Generation generation) try {
  WireReader reader(bytes_of(bytes), "the manifest");
  Manifest manifest{.attrs = read_attrs(reader)};
  std::set<Id> ids;
  for (auto left = reader.field<std::uint32_t>(); left > 0; --left) {
    ManifestEntry entry = read_entry(reader, generation);
    if (!ids.insert(entry.tensor.id).second) fail<Corrupt>("the manifest has {} twice", quote(entry.tensor.name));
    std::string name = entry.tensor.name;
    manifest.entries.emplace(std::move(name), std::move(entry));
  }
  for (const auto& [name, entry] : manifest.entries) check_parts(manifest, entry);
  return manifest;
} catch (const InvalidArgument& error) {
  fail<Corrupt>("the manifest is damaged: {}", error.what());
}

std::string Manifest::encode() const {
  WireWriter writer;
  write_attrs(writer, attrs);
  writer.field(static_cast<std::uint32_t>(entries.size()));
  for (const auto& [name, entry] : entries) {
    Descriptor portable = entry.tensor;
    portable.values = portable.is_ragged() ? 1 : 0;
    portable.reset = 0;
    portable.tail = {};
    writer.data(portable.encode()).field<std::uint8_t>(entry.was_mapped ? 1 : 0);
    write_attrs(writer, entry.attrs);
    writer.field(static_cast<std::uint32_t>(entry.maps.size()));
    for (const MapReference& map : entry.maps) map.extent.write(writer.data(map.first_place));
  }
  return writer.finish();
}

const ManifestEntry* Manifest::find(std::string_view name) const {
  const auto found = entries.find(name);
  return found == entries.end() ? nullptr : &found->second;
}

std::string encode_map(const ChunkMap& map) {
  std::map<PackId, std::uint16_t> packs;
  for (const MapEntry& entry : map) packs[entry.payload.pack];
  WireWriter writer;
  writer.field(static_cast<std::uint16_t>(packs.size()));
  for (std::uint16_t next = 0; auto& [pack, number] : packs) {
    write_pack_id(writer, pack);
    number = next++;
  }
  writer.field(static_cast<std::uint16_t>(map.size()));
  for (const auto& [place, payload] : map) {
    writer.field(static_cast<std::uint16_t>(place.size())).raw(bytes_of(place));
    writer.field(packs.at(payload.pack)).field(payload.offset).field(payload.size).field(payload.checksum);
  }
  return writer.finish();
}

ChunkMap decode_map(Bytes bytes) {
  WireReader reader(bytes, "a map of chunks");
  std::vector<PackId> packs;
  for (auto left = reader.field<std::uint16_t>(); left > 0; --left) packs.push_back(read_pack_id(reader));
  const auto count = reader.field<std::uint16_t>();
  if (count == 0 || count > max_map_chunks) fail<Corrupt>("a map has {} chunks", count);
  ChunkMap map;
  while (map.size() < count) {
    const std::string_view place = text_of(reader.take(reader.field<std::uint16_t>()));
    const auto pack = reader.field<std::uint16_t>();
    if (pack >= packs.size() || (!map.empty() && place <= map.back().place))
      fail<Corrupt>("a map of chunks is out of order, or names no object");
    map.push_back(
        {std::string(place),
         {packs[pack], reader.field<std::uint32_t>(), reader.field<std::uint32_t>(), reader.field<std::uint64_t>()}});
  }
  return map;
}

void check_map(const ChunkMap& map, const ManifestEntry& entry, std::size_t n) {
  const Descriptor& tensor = entry.tensor;
  if (map.front().place != entry.maps[n].first_place ||
      (n + 1 < entry.maps.size() && map.back().place >= entry.maps[n + 1].first_place))
    fail<Corrupt>("a map of {} is out of order", quote(shown_name(tensor.name)));
  const std::uint64_t max_payload = 2 * byte_count(tensor.chunks, item_size(tensor.dtype)) + max_payload_overhead;
  for (const MapEntry& chunk : map) {
    if (!is_in_grid(tensor, chunk.place) || chunk.payload.size > max_payload)
      fail<Corrupt>("a map of {} has a chunk that does not fit it", quote(shown_name(tensor.name)));
  }
}

std::string_view place_in(std::string_view chunk_key) {
  index::take_number(chunk_key);
  return chunk_key;
}

std::uint64_t checksum_of(const Attributes& attrs) {
  WireWriter writer;
  write_attrs(writer, attrs);
  return checksum(writer.bytes());
}

}  // namespace tstore
