#include "store/chunked/chunk_writer.hpp"

#include "buffers/view/copy.hpp"
#include "mmap/base/parallel.hpp"

namespace tstore {
namespace {

// Each task encodes a run of neighbouring chunks and appends them with one call.
constexpr std::size_t run_bytes = 1 << 20;
constexpr std::size_t max_run_chunks = 1024;
constexpr std::size_t runs_per_thread = 2;
constexpr std::size_t parallel_bytes = 96 << 10;

}  // namespace

std::size_t ChunkWriter::batch_size() const {
  return connection_.threads *
         std::clamp<std::size_t>(runs_per_thread * run_bytes / format_.chunk_bytes, 1, max_run_chunks);
}

std::vector<index::Address> ChunkWriter::write(std::span<const std::string> keys, Produce produce) {
  std::vector<index::Address> addresses(keys.size());
  if (keys.empty()) return addresses;
  connection_.check_interrupt();
  segments_.prepare(connection_.threads);

  const std::size_t bytes = keys.size() * format_.chunk_bytes;
  const unsigned threads = bytes >= parallel_bytes ? connection_.threads : 1;
  const std::size_t runs = std::min(keys.size(), std::max<std::size_t>(threads, bytes / run_bytes));
  if (workers_.size() < runs) workers_.resize(runs);
  parallel_for(runs, threads, [&](std::size_t run) {
    const std::size_t first = run * keys.size() / runs;
    const std::size_t count = (run + 1) * keys.size() / runs - first;
    write_run(workers_[run], keys.subspan(first, count), first, std::span(addresses).subspan(first, count), produce);
  });
  return addresses;
}

void ChunkWriter::write_run(Worker& worker, std::span<const std::string> keys, std::size_t first,
                            std::span<index::Address> addresses, Produce produce) {
  const std::size_t max_record = format_.max_record();
  if (!worker.encoder) {
    worker.encoder = format_.encoder();
    worker.elements = make_scratch(format_.chunk_bytes);
  }
  if (worker.record_capacity < keys.size()) {
    worker.records = make_scratch(keys.size() * max_record);
    worker.record_capacity = keys.size();
  }

  std::size_t used = 0;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const Bytes elements = produce(first + i, {worker.elements.get(), format_.chunk_bytes});
    if (elements.empty() || is_filled_with(elements, format_.tensor.fill_bytes())) continue;
    addresses[i] = {0, used, format_.encode(*worker.encoder, keys[i], elements, {&worker.records[used], max_record})};
    used += addresses[i].size;
  }
  place({worker.records.get(), used}, addresses);
}

std::vector<index::Address> ChunkWriter::copy(std::span<const std::string> keys, std::span<const std::uint32_t> sizes,
                                              FunctionRef<Bytes(std::size_t)> payload) {
  std::vector<index::Address> addresses(keys.size());
  if (keys.empty()) return addresses;
  connection_.check_interrupt();
  segments_.prepare(connection_.threads);
  std::vector<std::size_t> starts;
  std::vector<std::size_t> rooms;
  for (std::size_t i = 0; i < keys.size(); ++i) {
    if (rooms.empty() || rooms.back() >= run_bytes) {
      starts.push_back(i);
      rooms.push_back(0);
    }
    rooms.back() += ChunkFormat::record_bytes(keys[i], sizes[i]);
  }
  starts.push_back(keys.size());
  parallel_for(rooms.size(), connection_.threads, [&](std::size_t run) {
    const Scratch records = make_scratch(rooms[run]);
    std::size_t used = 0;
    for (std::size_t i = starts[run]; i < starts[run + 1]; ++i) {
      addresses[i] = {0, used, format_.wrap(payload(i), keys[i], {&records[used], rooms[run] - used})};
      used += addresses[i].size;
    }
    place({records.get(), used}, std::span(addresses).subspan(starts[run], starts[run + 1] - starts[run]));
  });
  return addresses;
}

void ChunkWriter::place(Bytes records, std::span<index::Address> addresses) {
  if (records.empty()) return;
  const index::Address start = segments_.append(records);
  for (index::Address& address : addresses) {
    if (address) address = {start.segment, start.offset + address.offset, address.size};
  }
}

}  // namespace tstore
