#include "store/replica/download.hpp"

#include "index/key.hpp"
#include "mmap/base/text.hpp"
#include "store/chunked/chunk_record.hpp"
#include "store/commit/staging.hpp"
#include "store/operations/elements.hpp"

namespace tstore {
namespace {

constexpr std::uint64_t fetched_batch_bytes = 16 << 20;
constexpr std::size_t fetched_batch_chunks = 8 << 10;
constexpr std::uint64_t least_counted_bytes = 32 << 10;
constexpr double fast_bytes_per_second = 1e9;

[[noreturn]] void fail_damaged(const Descriptor& tensor, std::string_view key) {
  const ChunkFormat format(tensor);
  fail<Corrupt>("the remote's chunk of {} at {} is missing or fails its checksum", quote(shown_name(tensor.name)),
                to_string(format.region(format.coordinates(key)).origin));
}

}  // namespace

void Download::add(const ManifestEntry& entry, Id tensor, const MapEntry& chunk) {
  // A server is quickest with a whole pack, so a batch ends where one does.
  if (filling_->bytes >= fetched_batch_bytes / 2 && filling_->extents.back().pack != chunk.payload.pack) advance();
  Batch& batch = *filling_;
  if (batch.groups.empty() || batch.groups.back().tensor != tensor) batch.groups.push_back({&entry, tensor});
  batch.groups.back().keys.push_back(index::number_key(tensor) + chunk.place);
  batch.extents.push_back(chunk.payload);
  batch.bytes += chunk.payload.size;
  bytes += std::max<std::uint64_t>(chunk.payload.size, least_counted_bytes);
  if (batch.bytes > fetched_batch_bytes || batch.extents.size() >= fetched_batch_chunks) advance();
}

void Download::finish() {
  advance();
  while (!arriving_.empty()) write_oldest();
}

void Download::advance() {
  filling_->start = std::chrono::steady_clock::now();
  remote_.start_fetching(filling_->extents, fetched_batch_bytes, filling_->payloads, filling_->requests);
  arriving_bytes_ += std::max(filling_->bytes, fetched_batch_bytes);
  arriving_.push_back(std::exchange(filling_, std::make_unique<Batch>(remote_)));
  if (arriving_bytes_ < window_bytes_) return;
  // Requests that run together end together, and the disk idles until then. So the window opens slowly, and no
  // further than the server needs.
  window_bytes_ = std::max(std::min(window_bytes_ + fetched_batch_bytes / 2, enough_bytes_), least_window_bytes);
  do {
    write_oldest();
  } while (arriving_bytes_ >= window_bytes_);
}

void Download::write_oldest() {
  const std::unique_ptr<Batch> batch = std::move(arriving_.front());
  arriving_.pop_front();
  arriving_bytes_ -= std::max(batch->bytes, fetched_batch_bytes);
  batch->requests.wait();
  if (batch->bytes >= fetched_batch_bytes / 2) {
    const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - batch->start;
    enough_bytes_ = std::min(enough_bytes_, static_cast<std::uint64_t>(taken.count() * fast_bytes_per_second));
  }
  std::size_t next = 0;
  for (const Group& group : batch->groups) {
    std::vector<Bytes> payloads;
    for (const std::string& key : group.keys) {
      const std::optional<Bytes>& payload = batch->payloads.bytes[next++];
      if (!payload) fail_damaged(group.entry->tensor, key);
      payloads.push_back(*payload);
    }
    group.entry->was_mapped ? write_runs(group, payloads) : write_chunks(group, payloads);
  }
  on_bytes_(batch->bytes);
}

void Download::write_chunks(const Group& group, std::span<const Bytes> payloads) {
  std::vector<std::uint32_t> sizes;
  for (const Bytes payload : payloads) sizes.push_back(payload.size());
  stage_records(draft_, draft_.edit(*draft_.descriptor(group.tensor), Action::write), group.keys, sizes,
                [&](std::size_t i) { return payloads[i]; });
}

void Download::write_runs(const Group& group, std::span<const Bytes> payloads) {
  const ChunkFormat format(group.entry->tensor);
  const DescriptorPointer tensor = draft_.descriptor(group.tensor);
  const View run = View::uninitialized(tensor->dtype, format.tensor.chunks);
  const MutableBytes elements{run.mutable_data(), format.chunk_bytes};
  for (std::size_t i = 0; i < payloads.size(); ++i) {
    format.decode(payloads[i], elements, elements);
    const Box region = format.region(format.coordinates(group.keys[i]));
    write_elements(draft_, *tensor, Selection(region), run.crop({Shape::filled(region.shape.size(), 0), region.shape}),
                   Cast::saturate);
  }
}

}  // namespace tstore
