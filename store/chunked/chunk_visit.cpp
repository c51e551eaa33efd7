#include "store/chunked/chunk_visit.hpp"

#include "mmap/base/parallel.hpp"

namespace tstore {
namespace {

constexpr std::int64_t local_window_bytes = 32 << 20;
// Each window waits for its slowest request.
constexpr std::int64_t remote_window_bytes = 128 << 20;
constexpr std::int64_t max_window_chunks = 4096;
// Less work than this is done before another thread has woken.
constexpr std::size_t parallel_read_bytes = 192 << 10;

}  // namespace

ChunkVisit::ChunkVisit(GenerationReader& reader, const ChunkFormat& format, std::int64_t chunk_count)
    : reader_(reader),
      format_(format),
      count_(chunk_count),
      // A read of more chunks than this would only push out what other reads could use.
      fills_cache_(std::cmp_less_equal(chunk_count, reader.connection.cache.capacity() / 2 / format.chunk_bytes)) {}

void ChunkVisit::run(Locate locate, Visit visit) const {
  const Connection& connection = reader_.connection;
  const std::int64_t window_bytes = reader_.is_remote() ? remote_window_bytes : local_window_bytes;
  const std::int64_t window = std::clamp<std::int64_t>(window_bytes / static_cast<std::int64_t>(format_.chunk_bytes),
                                                       connection.threads, max_window_chunks);
  for (std::int64_t first = 0; first < count_; first += window) {
    if (first > 0) connection.check_interrupt();
    std::vector<std::string> keys(std::min(window, count_ - first));
    for (std::int64_t i = 0; i < std::ssize(keys); ++i) keys[i] = format_.key(locate(first + i));
    const StoredChunks chunks(reader_, format_, keys);
    const unsigned threads = keys.size() * format_.chunk_bytes >= parallel_read_bytes ? connection.threads : 1;
    parallel_for(keys.size(), threads, [&](std::size_t i) {
      visit(first + static_cast<std::int64_t>(i), [&](const Use& use) { use_chunk(chunks, i, use); });
    });
  }
}

void ChunkVisit::use_chunk(const StoredChunks& chunks, std::size_t i, const Use& use) const {
  if (const std::byte* open = chunks.in_memory(i)) return use.take(open);
  const index::Address& address = chunks.address(i);
  const bool is_all_in_record = !chunks.has_tail(i);
  if (!address && is_all_in_record) return use.take(nullptr);
  ChunkCache& cache = reader_.connection.cache;
  if (const auto cached = is_all_in_record ? cache.find(address) : nullptr) return use.take(cached.get());
  const bool is_dear = fills_cache_ && reader_.is_remote();
  if (use.whole_into != nullptr && !is_dear) return chunks.decode(i, {use.whole_into, format_.chunk_bytes});
  Scratch elements = make_scratch(format_.chunk_bytes);
  const MutableBytes chunk{elements.get(), format_.chunk_bytes};
  const bool keeps = is_dear || (fills_cache_ && is_all_in_record && cache.admits(address));
  chunks.decode_part(i, chunk, keeps ? chunk : use.needed(chunk));
  use.take(elements.get());
  if (keeps) cache.insert(address, std::move(elements), format_.chunk_bytes);
}

}  // namespace tstore
