// Compressing a buffer of any size, in pieces that are each encoded like a chunk.
#include <algorithm>

#include <tstore/codec.hpp>

#include "buffers/codecs/codec.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/parallel.hpp"

namespace tstore {
namespace {

/// Part of the stored format.
constexpr std::size_t piece_bytes = std::size_t{1} << 20;
using PieceLength = std::uint32_t;
constexpr std::size_t pieces_per_thread = 4;

ElementFormat format_of(DType dtype) {
  static constexpr std::array<std::byte, 16> zero{};
  return {dtype, Bytes(zero).first(item_size(dtype))};
}

std::size_t piece_count(std::size_t bytes) { return (bytes + piece_bytes - 1) / piece_bytes; }

template <class Span>
Span piece_at(Span elements, std::size_t number) {
  return elements.subspan(number * piece_bytes, std::min(piece_bytes, elements.size() - number * piece_bytes));
}

std::vector<std::byte> encode_pieces(const Codec& codec, const ElementFormat& format, Bytes elements) {
  struct Slot {
    std::unique_ptr<std::byte[]> memory;
    std::size_t capacity = 0;
    std::size_t used = 0;
  };
  const std::size_t total = piece_count(elements.size());
  const unsigned threads = available_threads();
  std::vector<Slot> slots(std::min(total, threads * pieces_per_thread));
  std::vector<std::byte> payload;
  for (std::size_t first = 0; first < total; first += slots.size()) {
    const std::span batch(slots.data(), std::min(slots.size(), total - first));
    parallel_for(batch.size(), threads, [&](std::size_t i) {
      Slot& slot = batch[i];
      const Bytes piece = piece_at(elements, first + i);
      const std::size_t room = sizeof(PieceLength) + codec.max_payload(format, piece.size());
      if (slot.capacity < room) slot = {std::make_unique_for_overwrite<std::byte[]>(room), room};
      const MutableBytes output(slot.memory.get(), room);
      const std::size_t length = codec.encoder(format)->encode(piece, output.subspan(sizeof(PieceLength)));
      store_at(output.data(), static_cast<PieceLength>(length));
      slot.used = sizeof(PieceLength) + length;
    });
    for (const Slot& slot : batch) payload.insert(payload.end(), slot.memory.get(), slot.memory.get() + slot.used);
  }
  payload.shrink_to_fit();
  return payload;
}

std::vector<Bytes> split_pieces(Bytes payload, std::size_t count) {
  WireReader in(payload, "the payload");
  std::vector<Bytes> pieces;
  while (pieces.size() < count) pieces.push_back(in.take(in.field<PieceLength>()));
  if (!in.rest().empty()) fail<Corrupt>("the payload has {} bytes after its last piece", in.rest().size());
  return pieces;
}

/// Part of the stored format.
std::uint64_t checksum_of(const CompressedBuffer& compressed, const Codec& codec) {
  const std::uint64_t seed = static_cast<std::uint64_t>(compressed.size) << 16 |
                             static_cast<std::uint64_t>(compressed.dtype) << 8 | static_cast<std::uint64_t>(codec.id());
  return checksum(compressed.payload, seed);
}

View decode_pieces(const CompressedBuffer& compressed) {
  if (!is_element_type(compressed.dtype))
    fail<Unsupported>("its type number {} needs a later version of tstore", static_cast<int>(compressed.dtype));
  const auto codec = find_stored_codec(compressed.codec);
  codec->check_type(compressed.dtype);
  const ElementFormat format = format_of(compressed.dtype);
  const std::size_t bytes = byte_count({compressed.size}, item_size(format.dtype));
  if (compressed.checksum && *compressed.checksum != checksum_of(compressed, *codec)) {
    fail<Corrupt>("it fails its checksum: the payload, codec, type or size has changed since compress()");
  }
  const std::vector<Bytes> pieces = split_pieces(compressed.payload, piece_count(bytes));

  View memory = View::uninitialized(format.dtype, {compressed.size});
  const MutableBytes elements(memory.mutable_data(), bytes);
  parallel_for(pieces.size(), available_threads(),
               [&](std::size_t i) { codec->decode(format, pieces[i], piece_at(elements, i)); });
  return memory;
}

}  // namespace

CompressedBuffer compress(const Buffer& buffer, std::string_view codec) {
  try {
    // Unlike bytes(), a View stays valid if another thread closes the buffer.
    const View memory = buffer.read_only();
    const auto found = find_codec(codec);
    found->check_type(memory.dtype());
    const Bytes elements(memory.data(), memory.nbytes());
    CompressedBuffer compressed{found->name(), memory.dtype(), memory.size(),
                                encode_pieces(*found, format_of(memory.dtype()), elements)};
    compressed.checksum = checksum_of(compressed, *found);
    return compressed;
  } catch (Error& error) {
    error.add_context("cannot compress a buffer");
    throw;
  }
}

Buffer decompress(const CompressedBuffer& compressed) {
  try {
    return Buffer::wrap(decode_pieces(compressed));
  } catch (Error& error) {
    error.add_context("cannot decompress a buffer");
    throw;
  }
}

}  // namespace tstore
