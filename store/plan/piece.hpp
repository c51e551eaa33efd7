// The part of a selection that lies in one chunk, as nested loops.
#pragma once

#include "buffers/view/copy.hpp"
#include "mmap/base/function_ref.hpp"

namespace tstore {

/// Pairs elements of a chunk with elements of the caller's memory, by byte offsets. Both sides of a loop are strides,
/// or both are lists, which belong to the Plan. A mapped tensor counts as a single chunk.
struct Piece {
  struct Loop {
    std::int64_t count;
    Offsets chunk;
    Offsets memory;
    [[nodiscard]] bool listed() const { return memory.list != nullptr; }
  };

  /// Adds an inner loop. One that runs once only moves the base offsets.
  void add(const Loop& loop);
  [[nodiscard]] std::span<const Loop> loops() const { return {all_loops.data(), depth}; }
  [[nodiscard]] bool has_lists() const { return std::ranges::any_of(loops(), &Loop::listed); }
  /// Counting repeats.
  [[nodiscard]] std::int64_t elements() const;
  /// Whether it touches at least `count` different elements of the chunk.
  [[nodiscard]] bool touches(std::int64_t count) const;
  /// Whether its elements are one packed run, in order, on that side.
  [[nodiscard]] bool packed_in_chunk(std::size_t item_size) const;
  [[nodiscard]] bool packed_in_memory(std::size_t item_size) const;
  /// Whether it is the whole chunk, and memory has it in the same layout.
  [[nodiscard]] bool is_whole_copy(std::size_t item_size, std::size_t chunk_bytes) const {
    return elements() * item_size == chunk_bytes && packed_in_chunk(item_size) && packed_in_memory(item_size);
  }

  /// The part of a chunk from its lowest element to its highest.
  [[nodiscard]] Bytes extent_in(Bytes chunk, std::size_t item_size) const;

  /// Visits, in order, parts of at most `max_elements`.
  void split(std::int64_t max_elements, FunctionRef<void(const Piece&)> visit) const;

  /// These copy its elements. The conversion says which side has which type.
  void gather(const Conversion& conversion, const std::byte* chunk, std::byte* memory) const;
  void scatter(const Conversion& conversion, const std::byte* memory, std::byte* chunk) const;
  /// Gathers as if every element of the chunk were `element`.
  void gather_constant(const Conversion& conversion, const std::byte* element, std::byte* memory) const;
  /// Copies its elements from one version of the chunk to another.
  void transfer(DType dtype, const std::byte* from_chunk, std::byte* to_chunk) const;

  std::int64_t chunk_offset = 0;
  std::int64_t memory_offset = 0;
  std::size_t depth = 0;
  std::array<Loop, max_rank> all_loops;
};

}  // namespace tstore
