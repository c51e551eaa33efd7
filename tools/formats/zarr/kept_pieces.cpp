#include "tools/formats/zarr/kept_pieces.hpp"

#include <sys/resource.h>

namespace tstore::formats::zarr {
namespace {

constexpr std::uint64_t max_memory_bytes = 48 << 20;
constexpr std::size_t max_open_shards = 8;
/// Decoding a smaller chunk again is quicker than making a file for it.
constexpr std::uint64_t min_bytes_to_move = 64 << 10;
/// What a piece costs besides its bytes. The larger cost bounds the number of mappings.
constexpr std::uint64_t entry_cost = 1 << 10;
constexpr std::uint64_t file_cost = 512 << 10;

/// Batch schedulers limit the address space, and decoding needs most of it.
std::uint64_t max_mapped_bytes() {
  rlimit limit{.rlim_cur = RLIM_INFINITY};
  getrlimit(RLIMIT_AS, &limit);
  return std::min<std::uint64_t>(std::uint64_t{4} << 30, limit.rlim_cur / 4);
}

bool is_chunk(const Piece& piece) { return piece.body.range.size == 0; }
bool is_mapped(const Piece& piece) { return is_chunk(piece) && piece.table.is_mapped; }

std::uint64_t cost_of(const Piece& piece) {
  if (is_mapped(piece)) return piece.table.bytes.size() + file_cost;
  // A shard's mapped parts count as the largest that are not, so that a few such shards fit.
  return std::min(piece.table.bytes.size(), max_private_blob_bytes) +
         std::min(piece.body.memory.bytes.size(), max_private_blob_bytes) + entry_cost;
}

Blob mapped_copy(Bytes bytes) {
  return Blob::make_mapped(bytes.size(), [&](MutableBytes into) {
    std::memcpy(into.data(), bytes.data(), bytes.size());
    return bytes.size();
  });
}

}  // namespace

void KeptPieces::keep(Key key, Piece piece) {
  const std::lock_guard lock(mutex_);
  add({std::move(key), std::move(piece)});
  while (open_.entries.size() > max_open_shards || open_.cost > max_memory_bytes) remove(open_.entries.begin());
  while (in_memory_.cost + open_.cost > max_memory_bytes) {
    Entry oldest = remove(in_memory_.entries.begin());
    if (!is_chunk(oldest.piece) || oldest.piece.table.bytes.size() < min_bytes_to_move) continue;
    try {
      add({std::move(oldest.key), {mapped_copy(oldest.piece.table.bytes)}});
    } catch (const NoSpace&) {
      continue;  // It can be decoded again.
    }
  }
  while (mapped_.entries.size() > 1 && mapped_.cost > max_mapped_bytes()) remove(mapped_.entries.begin());
}

std::optional<Piece> KeptPieces::recall(const Key& key, bool forget) {
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(key);
  if (found == entries_.end()) return std::nullopt;
  return forget ? remove(found->second).piece : found->second->piece;
}

void KeptPieces::add(Entry entry) {
  Tier& tier = tier_of(entry.piece);
  tier.cost += cost_of(entry.piece);
  const auto added = tier.entries.insert(tier.entries.end(), std::move(entry));
  entries_.emplace(added->key, added);
}

KeptPieces::Entry KeptPieces::remove(std::list<Entry>::iterator entry) {
  Entry removed = std::move(*entry);
  Tier& tier = tier_of(removed.piece);
  tier.cost -= cost_of(removed.piece);
  tier.entries.erase(entry);
  entries_.erase(removed.key);
  return removed;
}

KeptPieces::Tier& KeptPieces::tier_of(const Piece& piece) {
  if (piece.body.file) return open_;
  return is_mapped(piece) ? mapped_ : in_memory_;
}

}  // namespace tstore::formats::zarr
