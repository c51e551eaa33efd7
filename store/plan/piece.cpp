#include "store/plan/piece.hpp"

namespace tstore {
namespace {

using Side = Offsets Piece::Loop::*;

// With fewer elements than this under it, a list is cheaper outside the strided loops than inside them.
constexpr std::int64_t short_list_elements = 32;

bool packed(std::span<const Piece::Loop> loops, Side side, std::size_t item_size) {
  auto run = static_cast<std::int64_t>(item_size);
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    if (loop->listed() || ((*loop).*side).stride != run) return false;
    run *= loop->count;
  }
  return true;
}

Offsets skip(const Offsets& offsets, std::int64_t count, std::int64_t& base) {
  if (offsets.list != nullptr) return {offsets.list + count, 0};
  base += count * offsets.stride;
  return offsets;
}

/// Follows the chunk's order: the strided loops inside the last list form a block, and the others run around it.
class Copier {
 public:
  Copier(std::span<const Piece::Loop> loops, Side from, Side to) : from_(from), to_(to) {
    std::size_t block_start = loops.size();
    std::int64_t inner_elements = 1;
    for (; block_start > 0 && !loops[block_start - 1].listed(); --block_start)
      inner_elements *= loops[block_start - 1].count;
    if (block_start > 0 && loops[block_start - 1].count * inner_elements < short_list_elements) block_start = 0;
    for (std::size_t i = 0; i < loops.size(); ++i) {
      if (i < block_start || loops[i].listed()) {
        outer_[outer_count_++] = &loops[i];
      } else {
        block_[block_count_++] = {loops[i].count, (loops[i].*from).stride, (loops[i].*to).stride};
      }
    }
  }

  void run(const Conversion& conversion, const std::byte* from, std::byte* to) const {
    const BlockCopy block(conversion, {block_.data(), block_count_});
    if (outer_count_ == 0) return block.run(from, to);
    run_from(0, block, from, to);
  }

 private:
  void run_from(std::size_t level, const BlockCopy& block, const std::byte* from, std::byte* to) const {
    const Piece::Loop& loop = *outer_[level];
    if (level + 1 == outer_count_) return block.run_indexed(from, loop.*from_, to, loop.*to_, loop.count);
    for (std::int64_t i = 0; i < loop.count; ++i)
      run_from(level + 1, block, from + (loop.*from_)[i], to + (loop.*to_)[i]);
  }

  Side from_;
  Side to_;
  std::array<const Piece::Loop*, max_rank> outer_;
  std::size_t outer_count_ = 0;
  std::array<CopyAxis, max_rank> block_;
  std::size_t block_count_ = 0;
};

}  // namespace

void Piece::add(const Loop& loop) {
  if (loop.count == 1) {
    chunk_offset += loop.chunk[0];
    memory_offset += loop.memory[0];
  } else {
    all_loops[depth++] = loop;
  }
}

std::int64_t Piece::elements() const {
  std::int64_t count = 1;
  for (const Loop& loop : loops()) count *= loop.count;
  return count;
}

bool Piece::touches(std::int64_t count) const {
  if (elements() < count) return false;
  std::int64_t different = 1;
  for (const Loop& loop : loops()) {
    if (!loop.listed()) {
      different *= loop.count;
      continue;
    }
    std::vector offsets(loop.chunk.list, loop.chunk.list + loop.count);
    if (!std::ranges::is_sorted(offsets)) std::ranges::sort(offsets);
    different *= std::unique(offsets.begin(), offsets.end()) - offsets.begin();
  }
  return different >= count;
}

bool Piece::packed_in_chunk(std::size_t item_size) const { return packed(loops(), &Loop::chunk, item_size); }

bool Piece::packed_in_memory(std::size_t item_size) const { return packed(loops(), &Loop::memory, item_size); }

Bytes Piece::extent_in(Bytes chunk, std::size_t item_size) const {
  std::int64_t lowest = chunk_offset;
  std::int64_t highest = chunk_offset;
  for (const Loop& loop : loops()) {
    if (loop.listed()) {
      const auto [least, most] = std::ranges::minmax(std::span(loop.chunk.list, loop.count));
      lowest += least;
      highest += most;
    } else {
      highest += loop.chunk[loop.count - 1];
    }
  }
  return chunk.subspan(lowest, highest - lowest + item_size);
}

void Piece::split(std::int64_t max_elements, FunctionRef<void(const Piece&)> visit) const {
  if (elements() <= max_elements || depth == 0) return visit(*this);
  const Loop& outermost = all_loops[0];
  const std::int64_t step = std::max<std::int64_t>(max_elements / (elements() / outermost.count), 1);
  for (std::int64_t first = 0; first < outermost.count; first += step) {
    Piece part{.chunk_offset = chunk_offset, .memory_offset = memory_offset};
    part.add({std::min(step, outermost.count - first), skip(outermost.chunk, first, part.chunk_offset),
              skip(outermost.memory, first, part.memory_offset)});
    for (const Loop& loop : loops().subspan(1)) part.add(loop);
    part.split(max_elements, visit);
  }
}

void Piece::gather(const Conversion& conversion, const std::byte* chunk, std::byte* memory) const {
  Copier(loops(), &Loop::chunk, &Loop::memory).run(conversion, chunk + chunk_offset, memory + memory_offset);
}

void Piece::scatter(const Conversion& conversion, const std::byte* memory, std::byte* chunk) const {
  Copier(loops(), &Loop::memory, &Loop::chunk).run(conversion, memory + memory_offset, chunk + chunk_offset);
}

void Piece::gather_constant(const Conversion& conversion, const std::byte* element, std::byte* memory) const {
  Piece repeated{.memory_offset = memory_offset};
  for (const Loop& loop : loops()) repeated.add({loop.count, {}, loop.memory});
  repeated.gather(conversion, element, memory);
}

void Piece::transfer(DType dtype, const std::byte* from_chunk, std::byte* to_chunk) const {
  Copier(loops(), &Loop::chunk, &Loop::chunk)
      .run({{dtype}, {dtype}}, from_chunk + chunk_offset, to_chunk + chunk_offset);
}

}  // namespace tstore
