#include "store/mapped/mapped_io.hpp"

#include "mmap/base/parallel.hpp"
#include "store/mapped/advice.hpp"
#include "store/runtime/overlap.hpp"

namespace tstore {
namespace {

constexpr std::int64_t parallel_bytes = 512 << 10;
constexpr std::int64_t parts_per_thread = 2;
// From this size on, pwrite is faster than taking a fault for each clean page of the mapping.
constexpr std::int64_t pwrite_bytes = 1 << 20;
constexpr std::int64_t pwrite_window_bytes = 4 << 20;

void for_each_piece(const Descriptor& tensor, const Resolved& selection, const View& memory,
                    FunctionRef<void(const Piece&)> visit) {
  for_each_plan(selection, tensor.shape, item_size(tensor.dtype), memory.strides(),
                [&](const PlanPointer& plan) { visit(plan->piece(0)); });
}

void copy_in_windows(const Connection& connection, const MappedElements& mapped, const Piece& piece,
                     std::size_t item_bytes, unsigned threads, FunctionRef<void(const Piece&)> copy) {
  for_each_advised_window(mapped, piece, item_bytes, [&](const Piece& window) {
    connection.check_interrupt();
    const std::int64_t elements = window.elements();
    if (threads == 1 || std::cmp_less(elements * item_bytes, parallel_bytes)) return copy(window);
    std::vector<Piece> parts;
    window.split(elements / (threads * parts_per_thread) + 1, [&](const Piece& part) { parts.push_back(part); });
    parallel_for(parts.size(), threads, [&](std::size_t i) { copy(parts[i]); });
  });
}

/// For a piece that is one run of the file.
void write_run(Connection& connection, const Descriptor& tensor, const Piece& piece, const Conversion& conversion,
               const std::byte* memory) {
  const std::size_t item_bytes = item_size(tensor.dtype);
  const File file = MappedFile(connection, tensor).open(File::Access::write);
  const bool sync_follows = tensor.generation == 0 && connection.store().format.sync;
  std::vector<std::byte> buffer;
  piece.split(pwrite_window_bytes / static_cast<std::int64_t>(item_bytes), [&](const Piece& window) {
    connection.check_interrupt();
    const ByteRange range{mapped_header_bytes + window.chunk_offset, window.elements() * item_bytes};
    if (conversion.from == conversion.to && window.packed_in_memory(item_bytes)) {
      file.write(range.offset, {memory + window.memory_offset, range.size});
    } else {
      Piece in_buffer = window;
      in_buffer.chunk_offset = 0;
      buffer.resize(range.size);
      in_buffer.scatter(conversion, memory, buffer.data());
      file.write(range.offset, buffer);
    }
    if (sync_follows) file.start_sync(range);
  });
}

}  // namespace

void read_mapped(Connection& connection, const Descriptor& tensor, const Resolved& selection, const View& destination,
                 Cast cast) {
  const MappedElements mapped = MappedFile(connection, tensor).elements(Mapping::Access::read);
  if (share_bytes(mapped.bytes, extent_of(destination))) {
    const View copy = spare_memory(connection, destination.dtype(), destination.shape());
    read_mapped(connection, tensor, selection, copy, cast);
    return destination.assign(copy);
  }
  const Conversion conversion{{tensor.dtype}, encoding_of(destination), cast};
  std::byte* memory = destination.mutable_data();
  for_each_piece(tensor, selection, destination, [&](const Piece& piece) {
    copy_in_windows(connection, mapped, piece, item_size(tensor.dtype), connection.threads,
                    [&](const Piece& part) { part.gather(conversion, mapped.bytes.data(), memory); });
  });
}

void write_mapped(Connection& connection, const Descriptor& tensor, const Resolved& selection, const View& source) {
  const WritePermit permit(connection, tensor);
  const MappedElements mapped = MappedFile(connection, tensor).elements(Mapping::Access::write);
  Resolved target = selection;
  detach_indices(target, mapped.bytes, connection);
  const View memory = apart_from(mapped.bytes, source, connection).broadcast_to(selection.result_shape);
  const Conversion conversion{encoding_of(memory), {tensor.dtype}, Cast::saturate};
  const std::size_t item_bytes = item_size(tensor.dtype);
  for_each_piece(tensor, target, memory, [&](const Piece& piece) {
    if (piece.packed_in_chunk(item_bytes) && std::cmp_greater_equal(piece.elements() * item_bytes, pwrite_bytes)) {
      return write_run(connection, tensor, piece, conversion, memory.data());
    }
    // Repeated indices must be written in order.
    const unsigned threads = piece.has_lists() ? 1 : connection.threads;
    copy_in_windows(connection, mapped, piece, item_bytes, threads,
                    [&](const Piece& part) { part.scatter(conversion, memory.data(), mapped.bytes.data()); });
  });
}

}  // namespace tstore
