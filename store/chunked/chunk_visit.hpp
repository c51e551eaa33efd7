// Getting at the elements of stored chunks by the cheapest way: in a draft, in the cache, or decoded.
#pragma once

#include "store/chunked/stored_chunks.hpp"

namespace tstore {

/// For one read. Threads may share it.
class ChunkVisit {
 public:
  /// What the read wants of one chunk.
  struct Use {
    /// If not null, where all of the chunk is to go as it is. It may then be decoded there, and `take` not be called.
    std::byte* whole_into;
    /// Given room for the chunk, the part of that which `take` looks at.
    FunctionRef<Bytes(Bytes)> needed;
    /// Gets the chunk's elements, or null if all are the fill value.
    FunctionRef<void(const std::byte*)> take;
  };
  /// Gives the coordinates of the read's nth chunk.
  using Locate = FunctionRef<Shape(std::int64_t)>;
  /// Gets n, and a function to call with its Use.
  using Visit = FunctionRef<void(std::int64_t, FunctionRef<void(const Use&)>)>;

  ChunkVisit(GenerationReader& reader, const ChunkFormat& format, std::int64_t chunk_count);

  /// Visits each chunk once, on many threads.
  void run(Locate locate, Visit visit) const;
  /// For a caller that chooses the batches and threads itself.
  void use_chunk(const StoredChunks& chunks, std::size_t i, const Use& use) const;

 private:
  GenerationReader& reader_;
  const ChunkFormat& format_;
  const std::int64_t count_;
  const bool fills_cache_;
};

}  // namespace tstore
