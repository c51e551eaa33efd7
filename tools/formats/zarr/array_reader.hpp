// Reading boxes of one array from its chunks and shards.
#pragma once

#include "tools/formats/zarr/kept_pieces.hpp"
#include "tools/formats/zarr/layout.hpp"

namespace tstore::formats::zarr {

class ArrayReader {
 public:
  /// Gives the bytes under a key, if it was written. Many threads call it at once.
  using Fetch = std::function<std::optional<Stored>(const std::string& key)>;

  /// The member and the layout outlive the reader. Messages put `folder` before keys.
  ArrayReader(const Member& member, const Layout& layout, Path folder, Fetch fetch);

  /// Fills `into`, which has the box's shape, on many threads. Throws DamagedFile, naming the key at fault.
  void read(const Box& box, const View& into);
  /// Gives the box of each block that is stored in the file at `origin`, while `visit` returns true, and returns
  /// whether it always did.
  bool for_each_block(const Shape& origin, FunctionRef<bool(const Box&)> visit);

 private:
  /// These take the piece's level, its box, and the shard around it unless the level is 0.
  void read_pieces(std::size_t level, const Piece* shard, const Box& box, const View& into, unsigned threads);
  void read_piece(std::size_t level, const Box& place, const Piece* shard, const Box& box, const View& into,
                  unsigned threads);
  bool visit_blocks(std::size_t level, const Box& place, const Piece* shard, FunctionRef<bool(const Box&)> visit);
  [[nodiscard]] std::optional<Stored> locate(std::size_t level, const Box& place, const Piece* shard) const;
  [[nodiscard]] Piece open(std::size_t level, const Stored& stored) const;
  /// The most that a piece may take before its own codecs are applied.
  [[nodiscard]] std::uint64_t capacity(std::size_t level) const;
  void naming_file(const Shape& position, FunctionRef<void()> step) const;

  const Member& member_;
  const Layout& layout_;
  Path folder_;
  Fetch fetch_;
  KeptPieces kept_;
  /// What the items of the last read point into.
  std::vector<std::shared_ptr<const void>> pointed_into_;
};

}  // namespace tstore::formats::zarr
