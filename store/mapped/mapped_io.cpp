#include "store/mapped/mapped_io.hpp"

#include "mmap/base/machine.hpp"
#include "mmap/base/parallel.hpp"
#include "mmap/paging.hpp"
#include "store/mapped/advice.hpp"
#include "store/runtime/overlap.hpp"

namespace tstore {
namespace {

constexpr std::int64_t parallel_bytes = 512 << 10;
constexpr std::int64_t parts_per_thread = 2;
// From this size on, pwrite is faster than taking a fault for each clean page of the mapping.
constexpr std::int64_t pwrite_bytes = 1 << 20;
constexpr std::uint64_t pwrite_window_bytes = 2 * huge_page_bytes;
// Up to this size, planning would cost as much as the copy.
constexpr std::int64_t small_row_bytes = 14 * page_bytes;
constexpr std::int64_t prefetched_bytes = 2 * page_bytes;
constexpr std::int64_t cache_line_bytes = 64;

void for_each_piece(const Descriptor& tensor, const Resolved& selection, const View& memory,
                    FunctionRef<void(const Piece&)> visit) {
  for_each_plan(selection, tensor.shape, item_size(tensor.dtype), memory.strides(),
                [&](const PlanPointer& plan) { visit(plan->piece(0)); });
}

/// Elements that lie apart cost a cache line each.
std::int64_t bytes_fetched(const Piece& piece, std::size_t item_bytes) {
  const auto size = static_cast<std::int64_t>(item_bytes);
  if (piece.depth == 0) return size;
  const Piece::Loop& inner = piece.loops().back();
  return piece.elements() *
         (inner.listed() ? cache_line_bytes : std::clamp(inner.chunk.stride, size, cache_line_bytes));
}

void copy_in_windows(const Connection& connection, const MappedElements& mapped, const Piece& piece,
                     std::size_t item_bytes, unsigned threads, FunctionRef<void(const Piece&)> copy) {
  for_each_advised_window(mapped, piece, item_bytes, [&](const Piece& window) {
    connection.check_interrupt();
    const std::int64_t elements = window.elements();
    if (threads == 1 || bytes_fetched(window, item_bytes) < parallel_bytes) return copy(window);
    std::vector<Piece> parts;
    window.split(elements / (threads * parts_per_thread) + 1, [&](const Piece& part) { parts.push_back(part); });
    parallel_for(parts.size(), threads, [&](std::size_t i) { copy(parts[i]); });
  });
}

/// A file takes one pwrite at a time, so the other threads store through a mapping. Nothing has to be read for that.
void fill_new_file(Connection& connection, const File& file, std::uint64_t offset, Bytes bytes) {
  const std::uint64_t end = offset + bytes.size();
  const Mapping mapping(file, end, Mapping::Access::write, File::InChild::closed);
  prefer_huge_pages(mapping.bytes());
  load_no_neighbours(mapping.bytes());
  const std::uint64_t first = offset / huge_page_bytes;
  const std::uint64_t caller = thread_number();
  parallel_for((end - 1) / huge_page_bytes + 1 - first, connection.threads, [&](std::size_t page) {
    const std::uint64_t start = std::max(offset, (first + page) * huge_page_bytes);
    const Bytes part = bytes.subspan(start - offset, std::min(end, (first + page + 1) * huge_page_bytes) - start);
    if (thread_number() == caller) {
      connection.check_interrupt();
      file.write(start, part);
    } else {
      std::memcpy(mapping.data() + start, part.data(), part.size());
    }
  });
}

/// For a piece that is one run of the file. The kernel gives a huge page only to a write that covers all of it, and a
/// store into a file of small pages is several times slower ever after. So each write ends where a huge page does.
void write_run(Connection& connection, const Descriptor& tensor, const Piece& piece, const Conversion& conversion,
               const std::byte* memory) {
  const std::size_t item_bytes = item_size(tensor.dtype);
  const File file = MappedFile(connection, tensor).open(File::Access::write);
  const bool sync_follows = tensor.generation == 0 && connection.store().format.sync;
  std::uint64_t offset = mapped_header_bytes + piece.chunk_offset;
  const std::uint64_t end = offset + piece.elements() * item_bytes;
  // Returns how many bytes it wrote.
  const auto write_windows = [&](Bytes bytes) {
    const std::uint64_t start = offset;
    while (offset < end) {
      const std::uint64_t size = std::min(end - offset, pwrite_window_bytes - offset % pwrite_window_bytes);
      if (offset - start + size > bytes.size()) break;
      connection.check_interrupt();
      file.write(offset, bytes.subspan(offset - start, size));
      if (sync_follows) file.start_sync({offset, size});
      offset += size;
    }
    return static_cast<std::ptrdiff_t>(offset - start);
  };
  if (conversion.from == conversion.to && piece.packed_in_memory(item_bytes)) {
    const Bytes bytes{memory + piece.memory_offset, end - offset};
    // Where a sync follows, the disk sets the pace.
    if (tensor.generation == 0 && !sync_follows && bytes.size() >= 4 * pwrite_window_bytes && !address_space_limit())
      return fill_new_file(connection, file, offset, bytes);
    write_windows(bytes);
    return;
  }
  std::vector<std::byte> buffer;
  piece.split(static_cast<std::int64_t>(pwrite_window_bytes / item_bytes), [&](Piece part) {
    part.chunk_offset = std::ssize(buffer);
    buffer.resize(buffer.size() + part.elements() * item_bytes);
    part.scatter(conversion, memory, buffer.data());
    buffer.erase(buffer.begin(), buffer.begin() + write_windows(buffer));
  });
}

}  // namespace

std::optional<View> try_read_small_row(GenerationReader& reader, const Descriptor& tensor, const Selection& selection) {
  const std::vector<Index>& items = selection.items();
  if (items.empty() || items.size() > tensor.shape.size() || tensor.shape[0] <= 1) return std::nullopt;
  std::int64_t row = 0;
  for (std::size_t axis = 0; axis < items.size(); ++axis) {
    const auto* position = std::get_if<std::int64_t>(&items[axis]);
    if (position == nullptr || *position < 0 || *position >= tensor.shape[axis]) return std::nullopt;
    row = row * tensor.shape[axis] + *position;
  }
  const Shape shape(std::span(tensor.shape).subspan(items.size()));
  const std::int64_t bytes = byte_count(shape, item_size(tensor.dtype));
  if (bytes == 0 || bytes > small_row_bytes) return std::nullopt;
  reader.check_elements_visible(tensor, std::get<std::int64_t>(items[0]));
  reader.note_extents(tensor, 0);
  const MappedElements mapped = MappedFile(reader.connection, tensor).elements(Mapping::Access::read);
  const std::byte* elements = &mapped.bytes[row * bytes];
  advise_small_read(*mapped.mapping, {elements, elements + bytes});
  for (std::int64_t ahead = 0; ahead < std::min(bytes, prefetched_bytes); ahead += cache_line_bytes)
    __builtin_prefetch(elements + ahead);
  View result = View::uninitialized(tensor.dtype, shape);
  std::memcpy(result.mutable_data(), elements, bytes);
  return result;
}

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
