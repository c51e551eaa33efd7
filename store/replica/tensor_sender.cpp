#include "store/replica/tensor_sender.hpp"

#include "buffers/view/copy.hpp"
#include "index/versions.hpp"
#include "mmap/base/checksum.hpp"
#include "mmap/base/parallel.hpp"
#include "store/chunked/stored_chunks.hpp"
#include "store/mapped/mapped_file.hpp"
#include "store/plan/blocks.hpp"

namespace tstore {
namespace {

constexpr std::size_t sent_batch_bytes = 16 << 20;
constexpr std::int64_t sent_run_bytes = 256 << 10;
constexpr std::uint64_t mean_map_chunks = 512;
constexpr std::size_t max_unwritten_chunks = 256 << 10;

/// A mapped tensor as a chunked one, each of whose chunks is one run of its file.
Descriptor cut_into_runs(Descriptor tensor) {
  tensor.storage = Storage::chunked;
  tensor.codec = "noop";
  tensor.chunks = tensor.shape;
  std::int64_t room = sent_run_bytes / static_cast<std::int64_t>(item_size(tensor.dtype));
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    const std::int64_t extent = std::max<std::int64_t>(tensor.shape[axis], 1);
    tensor.chunks[axis] = divide_up(extent, divide_up(extent, room));
    room = std::max<std::int64_t>(room / extent, 1);
  }
  return tensor;
}

void read_run(const File& file, const ChunkFormat& format, std::string_view key, MutableBytes elements) {
  const Box region = format.region(format.coordinates(key));
  std::uint64_t first = 0;
  for (std::size_t axis = 0; axis < region.origin.size(); ++axis)
    first = first * format.tensor.shape[axis] + region.origin[axis];
  const std::size_t size = byte_count(region.shape, format.item_bytes);
  file.read(mapped_header_bytes + first * format.item_bytes, elements.first(size));
  if (size < elements.size()) fill_with(elements.subspan(size), format.tensor.fill_bytes());
}

bool is_same(const Descriptor& tensor, const ManifestEntry& entry, std::optional<Generation> then, Generation now) {
  if (tensor.shape != entry.tensor.shape || tensor.mapped() != entry.was_mapped) return false;
  if (tensor.mapped()) return tensor.content_checksum == entry.tensor.content_checksum;
  return then && tensor.generation <= *then && *then <= now;
}

}  // namespace

void TensorSender::send(const Descriptor& tensor, Earlier earlier, ManifestEntry& entry) {
  entry = {tensor.mapped() ? cut_into_runs(tensor) : tensor, tensor.mapped(), reader_.attrs(tensor.id)};
  if (earlier.entry != nullptr && !decodes_alike(earlier.entry->tensor, entry.tensor)) earlier = {};
  if (earlier.entry != nullptr && is_same(tensor, *earlier.entry, earlier.generation, reader_.generation())) {
    entry.maps = earlier.entry->maps;
    entry.tensor.stored_bytes = earlier.entry->tensor.stored_bytes;
    return on_bytes_(tensor.info().stored_bytes);
  }
  entry.tensor.stored_bytes = 0;
  entries_.push_back(&entry);
  const Descriptor chunked = entry.tensor;
  const ChunkFormat format(chunked);
  const Job job{tensor, format, earlier, entry};
  const std::size_t batch = std::clamp<std::size_t>(sent_batch_bytes / format.chunk_bytes, 1, max_map_chunks);
  if (!tensor.mapped()) {
    return reader_.for_each_written(tensor, 0, [&](std::span<const std::string> keys) {
      for (std::size_t first = 0; first < keys.size(); first += batch)
        send_batch(job, keys.subspan(first, std::min(batch, keys.size() - first)));
    });
  }
  if (tensor.nbytes() == 0) return;
  MappedFile(reader_.connection, tensor).verify_checksum();
  Shape grid;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis)
    grid.push_back(divide_up(tensor.shape[axis], chunked.chunks[axis]));
  std::vector<std::string> keys;
  Shape position = Shape::filled(grid.size(), 0);
  do {
    if (keys.size() == batch) send_batch(job, std::exchange(keys, {}));
    keys.push_back(format.key(position));
  } while (advance(position, grid));
  send_batch(job, keys);
}

std::vector<bool> TensorSender::find_unchanged(const Job& job, std::span<const std::string> keys) const {
  std::vector<bool> unchanged(keys.size());
  const std::optional<Generation> then = job.earlier.generation;
  if (!then || job.tensor.mapped()) return unchanged;
  // A tail hides rows of its chunk's record, now or then.
  const std::string tail_now = job.tensor.tail_chunk();
  const Descriptor& before = job.earlier.entry->tensor;
  const std::int64_t open_then = before.shape.empty() ? 0 : before.shape[0] / before.chunks[0];
  const IndexRead read(reader_.store(), reader_.generation());
  index::Cursor cursor(read.transaction, index::Table::chunks);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const auto version = find_version(cursor, keys[i], reader_.generation());
    unchanged[i] = version && version->visible_at(*then) && keys[i] != tail_now &&
                   (before.shape.empty() || job.format.coordinates(keys[i])[0] < open_then);
  }
  return unchanged;
}

void TensorSender::send_batch(const Job& job, std::span<const std::string> keys) {
  reader_.connection.check_interrupt();
  const ChunkFormat& format = job.format;
  std::vector<std::optional<Extent>> earlier(keys.size());
  if (job.earlier.entry != nullptr) earlier = job.earlier.version->find(*job.earlier.entry, keys);
  const std::vector<bool> unchanged = find_unchanged(job, keys);
  std::vector<Outgoing> outgoing(keys.size());
  std::vector<std::size_t> places;
  std::vector<std::string> read_keys;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (unchanged[i]) outgoing[i].there = earlier[i];
    if (outgoing[i].there) continue;
    places.push_back(i);
    read_keys.push_back(keys[i]);
  }

  std::optional<StoredChunks> stored;
  std::optional<File> file;
  if (job.tensor.mapped()) file = MappedFile(reader_.connection, job.tensor).open_whole();
  if (!file) stored.emplace(reader_, format, read_keys);
  parallel_for(places.size(), reader_.connection.threads, [&](std::size_t n) {
    Outgoing& chunk = outgoing[places[n]];
    if (stored && !stored->has_tail(n)) {
      chunk.bytes = stored->payload(n);
    } else {
      const Scratch memory = make_scratch(format.chunk_bytes);
      const MutableBytes elements{memory.get(), format.chunk_bytes};
      if (stored) stored->decode(n, elements);
      if (file) read_run(*file, format, read_keys[n], elements);
      if (is_filled_with(elements, format.tensor.fill_bytes())) return;
      chunk.memory = make_scratch(format.max_record());
      chunk.bytes =
          Bytes(chunk.memory.get(), format.encoder()->encode(elements, {chunk.memory.get(), format.max_record()}));
    }
    chunk.checksum = checksum(*chunk.bytes);
    const std::optional<Extent>& before = earlier[places[n]];
    if (before && before->size == chunk.bytes->size() && before->checksum == chunk.checksum) chunk.there = before;
  });

  std::uint64_t bytes = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    Outgoing& chunk = outgoing[i];
    if (!chunk.there && chunk.bytes) chunk.there = payloads_.add(*chunk.bytes, chunk.checksum);
    if (!chunk.there) continue;
    add_to_map(job.entry, job.earlier.entry, place_in(keys[i]), *chunk.there);
    bytes += chunk.there->size;
  }
  job.entry.tensor.stored_bytes += bytes;
  on_bytes_(bytes);
}

void TensorSender::add_to_map(ManifestEntry& entry, const ManifestEntry* earlier, std::string_view place,
                              const Extent& payload) {
  // Where a map starts depends on the place alone, so that a new chunk changes only its own map.
  if (unwritten_.empty() || unwritten_.back().entry != &entry || unwritten_.back().chunks.size() == max_map_chunks ||
      checksum(bytes_of(place)) % mean_map_chunks == 0) {
    if (unwritten_chunks_ > max_unwritten_chunks) write_maps();
    unwritten_.push_back({&entry, earlier});
  }
  unwritten_.back().chunks.push_back({std::string(place), payload});
  ++unwritten_chunks_;
}

void TensorSender::write_maps() {
  payloads_.seal();
  for (auto& [entry, earlier, chunks] : unwritten_) {
    for (MapEntry& chunk : chunks) payloads_.settle(chunk.payload);
    const std::string bytes = encode_map(chunks);
    const Extent wanted{.size = static_cast<std::uint32_t>(bytes.size()), .checksum = checksum(bytes_of(bytes))};
    const std::span<const MapReference> before = earlier == nullptr ? std::span<const MapReference>() : earlier->maps;
    const auto same = std::ranges::lower_bound(before, chunks[0].place, {}, &MapReference::first_place);
    const bool is_there = same != before.end() && same->extent.has_bytes_of(wanted);
    entry->maps.push_back({chunks[0].place, is_there ? same->extent : maps_.add(bytes_of(bytes), wanted.checksum)});
  }
  unwritten_.clear();
  unwritten_chunks_ = 0;
}

void TensorSender::finish() {
  write_maps();
  maps_.seal();
  for (ManifestEntry* entry : entries_) {
    for (MapReference& map : entry->maps) maps_.settle(map.extent);
  }
}

}  // namespace tstore
