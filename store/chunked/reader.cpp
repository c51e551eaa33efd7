#include "store/chunked/reader.hpp"

#include "mmap/base/parallel.hpp"
#include "store/chunked/stored_chunks.hpp"

namespace tstore {
namespace {

constexpr std::int64_t window_bytes = 32 << 20;
constexpr std::int64_t max_window_chunks = 4096;
// Less work than this is done before another thread has woken.
constexpr std::size_t parallel_read_bytes = 192 << 10;

class ChunkedRead {
 public:
  ChunkedRead(GenerationReader& reader, const ChunkFormat& format, const Plan& plan, const View& destination, Cast cast)
      : reader_(reader),
        format_(format),
        plan_(plan),
        conversion_{{format.tensor.dtype}, encoding_of(destination), cast},
        memory_(destination.mutable_data()),
        // A read of more chunks than this would only push out what other reads could use.
        fills_cache_(std::cmp_less_equal(plan.size(), reader.connection.cache.capacity() / 2 / format.chunk_bytes)) {}

  void run() const {
    const std::int64_t window = std::clamp<std::int64_t>(window_bytes / static_cast<std::int64_t>(format_.chunk_bytes),
                                                         reader_.connection.threads, max_window_chunks);
    for (std::int64_t first = 0; first < plan_.size(); first += window) {
      if (first > 0) reader_.connection.check_interrupt();
      read_window(first, std::min(window, plan_.size() - first));
    }
  }

 private:
  void read_window(std::int64_t first, std::int64_t count) const {
    std::vector<std::string> keys(count);
    for (std::int64_t i = 0; i < count; ++i) keys[i] = format_.key(plan_.coordinates(first + i));
    const StoredChunks chunks(reader_, format_, keys);
    const unsigned threads = keys.size() * format_.chunk_bytes >= parallel_read_bytes ? reader_.connection.threads : 1;
    parallel_for(keys.size(), threads,
                 [&](std::size_t i) { read_piece(plan_.piece(first + static_cast<std::int64_t>(i)), chunks, i); });
  }

  void read_piece(const Piece& piece, const StoredChunks& chunks, std::size_t i) const {
    if (const std::byte* open = chunks.in_memory(i)) return piece.gather(conversion_, open, memory_);
    const index::Address& address = chunks.address(i);
    const bool is_all_in_record = !chunks.has_tail(i);
    if (!address && is_all_in_record)
      return piece.gather_constant(conversion_, format_.tensor.fill_value.data(), memory_);
    ChunkCache& cache = reader_.connection.cache;
    if (const auto cached = is_all_in_record ? cache.find(address) : nullptr)
      return piece.gather(conversion_, cached.get(), memory_);
    if (conversion_.from == conversion_.to && piece.is_whole_copy(format_.item_bytes, format_.chunk_bytes)) {
      return chunks.decode(i, {memory_ + piece.memory_offset, format_.chunk_bytes});
    }
    Scratch elements = make_scratch(format_.chunk_bytes);
    const MutableBytes chunk{elements.get(), format_.chunk_bytes};
    const bool keeps = fills_cache_ && is_all_in_record && cache.admits(address);
    chunks.decode_part(i, chunk, keeps ? chunk : piece.extent_in(chunk, format_.item_bytes));
    piece.gather(conversion_, elements.get(), memory_);
    if (keeps) cache.insert(address, std::move(elements), format_.chunk_bytes);
  }

  GenerationReader& reader_;
  const ChunkFormat& format_;
  const Plan& plan_;
  const Conversion conversion_;
  std::byte* const memory_;
  const bool fills_cache_;
};

}  // namespace

void read_chunked(GenerationReader& reader, const Descriptor& tensor, const Resolved& selection,
                  const View& destination, Cast cast) {
  const ChunkFormat format(tensor);
  for_each_plan(selection, tensor.chunks, format.item_bytes, destination.strides(), [&](const PlanPointer& plan) {
    reader.connection.check_interrupt();
    reader.note_read(tensor, plan);
    ChunkedRead(reader, format, *plan, destination, cast).run();
  });
}

}  // namespace tstore
