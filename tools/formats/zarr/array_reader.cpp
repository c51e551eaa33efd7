#include "tools/formats/zarr/array_reader.hpp"

#include "mmap/base/parallel.hpp"
#include "tools/formats/zarr/keys.hpp"

namespace tstore::formats::zarr {
namespace {

/// What all threads together may hold of the pieces that they are decoding, each in two buffers.
constexpr std::uint64_t max_decoding_bytes = 64 << 20;
/// Each has a file open.
constexpr unsigned max_decoding_threads = 16;
/// Both the offset and the size, in a shard's index, of a piece that was never written.
constexpr std::uint64_t unwritten = ~std::uint64_t{0};

Blob decode_table(const Table& table, const Stored& stored) {
  if (stored.range.size > encoded_bound(table.codecs, table.bytes)) {
    fail<DamagedFile>("it has {} bytes, too many for the {} that it should hold", stored.range.size, table.bytes);
  }
  Blob decoded = decode(table.codecs, stored.read(), table.bytes);
  if (decoded.bytes.size() != table.bytes) {
    fail<DamagedFile>("it is damaged or cut short: it holds {} bytes, not {}", decoded.bytes.size(), table.bytes);
  }
  return decoded;
}

/// From the number of items, and then each after its size. The result owns what it points to.
Blob decode_pointed(const Layout& layout, const Stored& stored) {
  if (stored.range.size > max_chunk_bytes)
    fail<Unsupported>("it has {} bytes, and the limit is {}", stored.range.size, max_chunk_bytes);
  const auto owner = std::make_shared<std::pair<Blob, std::vector<Field::Pointed>>>();
  auto& [decoded, items] = *owner;
  decoded = decode_any_size(layout.chunk.codecs, stored.read());
  Bytes rest = decoded.bytes;
  const auto take = [&](std::size_t size) {
    if (size > rest.size())
      fail<DamagedFile>("it is damaged or cut short: item {} runs past its end", owner->second.size());
    return std::exchange(rest, rest.subspan(size)).data();
  };
  const auto count = load<std::uint32_t>(take(sizeof(std::uint32_t)));
  if (count != element_count(layout.chunk_shape))
    fail<DamagedFile>("it holds {} items, not {}", count, element_count(layout.chunk_shape));
  while (items.size() < count) {
    const auto size = load<std::uint32_t>(take(sizeof(std::uint32_t)));
    if (size % layout.value_bytes != 0) fail<DamagedFile>("item {} is not a whole number of values", items.size());
    items.push_back({size / layout.value_bytes, take(size)});
  }
  return {std::as_bytes(std::span(items)), owner};
}

Blob read_index(const Sharding& sharding, const Stored& shard) try {
  const std::uint64_t size = encoded_bound(sharding.index.codecs, sharding.index.bytes);
  const std::uint64_t offset = sharding.index_leads ? 0 : shard.range.size - std::min(size, shard.range.size);
  return decode_table(sharding.index, shard.slice({offset, size}));
} catch (Error& error) {
  error.add_context("the shard's index");
  throw;
}

/// Whether a box within `place` includes its last element in the array. Boxes come in order, so no later one meets it.
bool finishes(const Box& box, const Box& place, const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (box.origin[axis] + box.shape[axis] < std::min(place.origin[axis] + place.shape[axis], shape[axis])) {
      return false;
    }
  }
  return true;
}

unsigned decoding_threads(const Layout& layout, const Member& member) {
  std::uint64_t bytes = byte_count(layout.block(), member.element_bytes());
  for (const Sharding& sharding : layout.shards) bytes += sharding.index.bytes;
  const std::uint64_t per_thread = 2 * std::min(bytes, max_private_blob_bytes);
  return std::min<std::uint64_t>(max_decoding_bytes / per_thread, std::min(available_threads(), max_decoding_threads));
}

}  // namespace

ArrayReader::ArrayReader(const Member& member, const Layout& layout, Path folder, Fetch fetch)
    : member_(member), layout_(layout), folder_(std::move(folder)), fetch_(std::move(fetch)) {}

void ArrayReader::read(const Box& box, const View& into) {
  pointed_into_.clear();
  read_pieces(0, nullptr, box, into, layout_.varies ? 1 : decoding_threads(layout_, member_));
}

void ArrayReader::read_pieces(std::size_t level, const Piece* shard, const Box& box, const View& into,
                              unsigned threads) {
  const Cells places(box, layout_.piece_shape(level));
  const unsigned threads_each = std::max<std::size_t>(threads / places.size(), 1);
  parallel_for(places.size(), threads, [&](std::size_t i) {
    const Box place = places[i];
    const Box part = overlap(place, box);
    const auto step = [&] { read_piece(level, place, shard, part, part_of(into, box.origin, part), threads_each); };
    level == 0 ? naming_file(place.origin, step) : step();
  });
}

void ArrayReader::read_piece(std::size_t level, const Box& place, const Piece* shard, const Box& box, const View& into,
                             unsigned threads) {
  const bool is_last_visit = finishes(box, place, member_.shape);
  KeptPieces::Key key{level, {place.origin.begin(), place.origin.end()}};
  std::optional<Piece> piece = kept_.recall(key, is_last_visit);
  if (!piece) {
    const auto stored = locate(level, place, shard);
    if (!stored) return into.assign(*member_.fill_value);
    piece = open(level, *stored);
    const bool has_pointers = layout_.varies && level == layout_.shards.size();
    if (has_pointers) pointed_into_.push_back(piece->table.owner);
    if (!is_last_visit && !has_pointers) kept_.keep(std::move(key), *piece);
  }
  if (level < layout_.shards.size()) return read_pieces(level + 1, &*piece, box, into, threads);
  const View elements(
      View::Memory{.data = piece->table.bytes.data(),
                   .dtype = member_.dtype,
                   .shape = member_.fields.empty() ? place.shape : with_last(place.shape, member_.cell_bytes),
                   .strides = member_.fields.empty() ? layout_.chunk.strides : with_last(layout_.chunk.strides, 1),
                   .byte_order = layout_.chunk.byte_order});
  into.assign(part_of(elements, place.origin, box));
}

bool ArrayReader::for_each_block(const Shape& origin, FunctionRef<bool(const Box&)> visit) {
  bool more = true;
  naming_file(origin, [&] { more = visit_blocks(0, {origin, layout_.piece_shape(0)}, nullptr, visit); });
  return more;
}

bool ArrayReader::visit_blocks(std::size_t level, const Box& place, const Piece* shard,
                               FunctionRef<bool(const Box&)> visit) {
  const bool is_block = place.shape == layout_.block();
  if (is_block && level == 0) return visit(place);
  const auto stored = locate(level, place, shard);
  if (!stored) return true;
  if (is_block) return visit(place);
  const Piece piece = open(level, *stored);
  const Cells places(overlap(place, whole(member_.shape)), layout_.piece_shape(level + 1));
  for (std::size_t i = 0, count = places.size(); i < count; ++i) {
    if (!visit_blocks(level + 1, places[i], &piece, visit)) return false;
  }
  return true;
}

std::optional<Stored> ArrayReader::locate(std::size_t level, const Box& place, const Piece* shard) const {
  if (shard == nullptr) return fetch_(key_of(layout_, place.origin));
  const Sharding& sharding = layout_.shards[level - 1];
  const std::byte* entry = shard->table.bytes.data();
  for (std::size_t axis = 0; axis < place.origin.size(); ++axis) {
    entry += place.origin[axis] % sharding.shape[axis] / place.shape[axis] * sharding.index.strides[axis];
  }
  ByteRange range{load<std::uint64_t>(entry), load<std::uint64_t>(entry + sharding.size_stride)};
  if (range.offset == unwritten && range.size == unwritten) return std::nullopt;
  if (sharding.index.byte_order != std::endian::native) {
    range = {__builtin_bswap64(range.offset), __builtin_bswap64(range.size)};
  }
  return shard->body.slice(range);
}

Piece ArrayReader::open(std::size_t level, const Stored& stored) const {
  if (level == layout_.shards.size())
    return {layout_.varies ? decode_pointed(layout_, stored) : decode_table(layout_.chunk, stored)};
  const Sharding& sharding = layout_.shards[level];
  if (sharding.codecs.empty()) return {read_index(sharding, stored), stored};
  if (stored.range.size > encoded_bound(sharding.codecs, max_chunk_bytes)) {
    fail<Unsupported>("it is a shard of {} bytes that is encoded whole, and the limit is {}", stored.range.size,
                      max_chunk_bytes);
  }
  const Stored body = Stored::in_memory(layout_.varies ? decode_any_size(sharding.codecs, stored.read())
                                                       : decode(sharding.codecs, stored.read(), capacity(level)));
  return {read_index(sharding, body), body};
}

std::uint64_t ArrayReader::capacity(std::size_t level) const {
  if (level == layout_.shards.size()) return layout_.chunk.bytes;
  const Sharding& sharding = layout_.shards[level];
  const Codecs& inner = level + 1 < layout_.shards.size() ? layout_.shards[level + 1].codecs : layout_.chunk.codecs;
  const std::uint64_t pieces = sharding.index.bytes / (2 * sizeof(std::uint64_t));
  return std::min(pieces * encoded_bound(inner, capacity(level + 1)), max_chunk_bytes + max_chunk_bytes / 8) +
         encoded_bound(sharding.index.codecs, sharding.index.bytes);
}

void ArrayReader::naming_file(const Shape& position, FunctionRef<void()> step) const try {
  step();
} catch (Error& error) {
  const Path file = folder_ / key_of(layout_, position);
  error.add_context(fmt::format("{} '{}'", layout_.shards.empty() ? "chunk" : "shard", file.native()));
  throw;
}

}  // namespace tstore::formats::zarr
