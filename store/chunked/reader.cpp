#include "store/chunked/reader.hpp"

#include "buffers/view/copy.hpp"
#include "store/chunked/chunk_visit.hpp"

namespace tstore {
namespace {

/// The bytes of a run that lie in one chunk.
struct RunPart {
  std::int64_t chunk;
  std::size_t offset;
  MutableBytes into;
};

/// In the order of the tensor.
std::vector<RunPart> cut_at_chunks(const Descriptor& tensor, std::span<const Run> runs, std::byte* memory) {
  const std::int64_t rows = tensor.chunks[0];
  const std::size_t row_bytes = tensor.chunk_row_bytes();
  std::vector<RunPart> parts;
  for (const auto [start, stop] : runs) {
    for (std::int64_t row = start; row < stop;) {
      const std::int64_t count = std::min(stop - row, rows - row % rows);
      parts.push_back({row / rows, row % rows * row_bytes, {memory, count * row_bytes}});
      memory += count * row_bytes;
      row += count;
    }
  }
  std::ranges::sort(parts, {}, [](const RunPart& part) { return std::pair(part.chunk, part.offset); });
  return parts;
}

}  // namespace

void read_chunked(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection,
                  const View& destination, Cast cast) {
  const ChunkFormat format(tensor);
  const Conversion conversion{{tensor.dtype}, encoding_of(destination), cast};
  for_each_plan(selection, tensor.chunks, format.item_bytes, destination.strides(), [&](const PlanPointer& plan) {
    reader.connection.check_interrupt();
    reader.note_read(tensor, plan);
    std::byte* memory = destination.mutable_data();
    const auto read_piece = [&](std::int64_t number, FunctionRef<void(const ChunkVisit::Use&)> use) {
      const Piece piece = plan->piece(number);
      const bool is_copy =
          conversion.from == conversion.to && piece.is_whole_copy(format.item_bytes, format.chunk_bytes);
      use({is_copy ? memory + piece.memory_offset : nullptr,
           [&](Bytes chunk) { return piece.extent_in(chunk, format.item_bytes); },
           [&](const std::byte* chunk) {
             chunk != nullptr ? piece.gather(conversion, chunk, memory)
                              : piece.gather_constant(conversion, tensor.fill_value.data(), memory);
           }});
    };
    ChunkVisit(reader, format, plan->size())
        .run([&](std::int64_t number) { return plan->coordinates(number); }, read_piece);
  });
}

void read_runs(GenerationReader& reader, const Descriptor& tensor, std::span<const Run> runs, std::byte* memory) {
  const ChunkFormat format(tensor);
  const std::vector<RunPart> parts = cut_at_chunks(tensor, runs, memory);
  std::vector<std::span<const RunPart>> by_chunk;
  for (auto first = parts.begin(), end = first; first != parts.end(); first = end) {
    end = std::find_if(first, parts.end(), [&](const RunPart& part) { return part.chunk != first->chunk; });
    by_chunk.emplace_back(first, end);
  }
  Shape coordinates = Shape::filled(tensor.shape.size(), 0);
  const auto locate = [&](std::int64_t number) {
    coordinates[0] = by_chunk[number].front().chunk;
    return coordinates;
  };
  ChunkVisit(reader, format, std::ssize(by_chunk))
      .run(locate, [&](std::int64_t number, FunctionRef<void(const ChunkVisit::Use&)> use) {
        const std::span<const RunPart> wanted = by_chunk[number];
        const auto needed = [&](Bytes chunk) {
          std::size_t end = 0;
          for (const RunPart& part : wanted) end = std::max(end, part.offset + part.into.size());
          return chunk.first(end).subspan(wanted.front().offset);
        };
        const auto take = [&](const std::byte* chunk) {
          for (const RunPart& part : wanted) {
            if (chunk == nullptr) fill_with(part.into, tensor.fill_bytes());
            if (chunk != nullptr) std::memcpy(part.into.data(), chunk + part.offset, part.into.size());
          }
        };
        const bool is_copy = wanted.size() == 1 && wanted[0].into.size() == format.chunk_bytes;
        use({is_copy ? wanted[0].into.data() : nullptr, needed, take});
      });
}

}  // namespace tstore
