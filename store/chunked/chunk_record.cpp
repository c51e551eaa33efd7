#include "store/chunked/chunk_record.hpp"

#include "index/key.hpp"
#include "mmap/base/checksum.hpp"
#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

// Not zero, so that a scan can tell a record from padding.
constexpr std::uint8_t record_marker = 0xC5;
constexpr std::size_t header_bytes = 8;
constexpr std::size_t checksum_bytes = 8;
constexpr std::size_t max_number_bytes = 9;
// Differences between shorter rows cannot be undone a vector at a time.
constexpr std::size_t long_row_bytes = 32;

/// The elements in the fewest last axes that make a long row, or else in all axes but the first.
std::size_t row_length(const Shape& chunks, std::size_t item_bytes) {
  std::size_t length = 1;
  for (std::size_t axis = chunks.size(); axis > 1 && length * item_bytes < long_row_bytes;) length *= chunks[--axis];
  return length;
}

}  // namespace

std::optional<RecordHeader> RecordHeader::parse(Bytes bytes) {
  if (bytes.size() < header_bytes) return std::nullopt;
  WireReader reader(bytes, "a chunk record");
  const auto marker = reader.field<std::uint8_t>();
  const auto codec = reader.field<CodecId>();
  const auto key_size = reader.field<std::uint16_t>();
  const auto size = reader.field<std::uint32_t>();
  const bool fits = size <= bytes.size() && size >= header_bytes + key_size + checksum_bytes;
  if (marker != record_marker || !fits || key_size == 0 || key_size > (1 + max_rank) * max_number_bytes)
    return std::nullopt;
  return RecordHeader{size, codec, text_of(reader.take(key_size))};
}

ChunkFormat::ChunkFormat(const Descriptor& tensor)
    : tensor(tensor),
      item_bytes(item_size(tensor.dtype)),
      chunk_bytes(byte_count(tensor.chunks, item_bytes)),
      codec_(find_stored_codec(tensor.codec)),
      elements_{tensor.dtype, tensor.fill_bytes(), row_length(tensor.chunks, item_bytes), is_values_name(tensor.name)} {
}

std::string ChunkFormat::key(const Shape& coordinates) const { return index::chunk_key(tensor.id, coordinates); }

Shape ChunkFormat::coordinates(std::string_view key) const {
  index::take_number(key);
  Shape coordinates;
  while (coordinates.size() < tensor.shape.size())
    coordinates.push_back(static_cast<std::int64_t>(index::take_number(key)));
  return coordinates;
}

Box ChunkFormat::region(const Shape& coordinates) const { return grid_cell(tensor.shape, tensor.chunks, coordinates); }

std::size_t ChunkFormat::max_record() const {
  return header_bytes + (1 + tensor.shape.size()) * max_number_bytes + codec_->max_payload(elements_, chunk_bytes) +
         checksum_bytes;
}

std::uint32_t ChunkFormat::encode(Encoder& encoder, std::string_view key, Bytes elements, MutableBytes record) const {
  const std::size_t payload_start = header_bytes + key.size();
  return seal(key,
              encoder.encode(elements, record.subspan(payload_start, record.size() - payload_start - checksum_bytes)),
              record);
}

std::size_t ChunkFormat::record_bytes(std::string_view key, std::size_t payload_bytes) {
  return header_bytes + key.size() + payload_bytes + checksum_bytes;
}

std::uint32_t ChunkFormat::wrap(Bytes payload, std::string_view key, MutableBytes record) const {
  std::ranges::copy(payload, &record[header_bytes + key.size()]);
  return seal(key, payload.size(), record);
}

std::uint32_t ChunkFormat::seal(std::string_view key, std::size_t payload_bytes, MutableBytes record) const {
  const std::size_t payload_end = header_bytes + key.size() + payload_bytes;
  const auto size = static_cast<std::uint32_t>(payload_end + checksum_bytes);
  store_at(record.data(), record_marker);
  store_at(&record[1], codec_->id());
  store_at(&record[2], static_cast<std::uint16_t>(key.size()));
  store_at(&record[4], size);
  std::ranges::copy(bytes_of(key), &record[header_bytes]);
  store_at(&record[payload_end], checksum(record.first(payload_end)));
  return size;
}

RecordHeader ChunkFormat::check(std::string_view key, Bytes record) {
  const auto header = RecordHeader::parse(record);
  if (!header || header->size != record.size()) fail<Corrupt>("its record has a damaged header");
  const Bytes covered = record.first(record.size() - checksum_bytes);
  if (checksum(covered) != load<std::uint64_t>(&record[covered.size()])) fail<Corrupt>("its record fails its checksum");
  if (header->key != key) fail<Corrupt>("its record belongs to another chunk");
  return *header;
}

Bytes ChunkFormat::payload_of(std::string_view key, Bytes record) const {
  if (check(key, record).codec != codec_->id()) {
    check_available();
    fail<Corrupt>("its record belongs to another chunk");
  }
  return record.first(record.size() - checksum_bytes).subspan(header_bytes + key.size());
}

void ChunkFormat::check_available() const {
  if (!codec_->available()) fail<Unsupported>("the codec '{}' is not registered", tensor.codec);
}

void ChunkFormat::decode(Bytes payload, MutableBytes elements, Bytes needed) const {
  check_available();
  codec_->decode_part(elements_, payload, elements, needed);
}

}  // namespace tstore
