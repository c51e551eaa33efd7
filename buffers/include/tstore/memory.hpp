// Pictures of a best-fit allocator's memory. They have the fields of TensorFlow's messages of the same purpose.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tstore {

/// The chunks, free or in use, of one class of size. Bin b starts at 256 << b bytes, and bin 20 has no end.
struct BinSummary {
  std::int32_t bin = 0;
  std::int64_t total_bytes_in_use = 0;
  std::int64_t total_bytes_in_bin = 0;
  std::int64_t total_chunks_in_use = 0;
  std::int64_t total_chunks_in_bin = 0;
  bool operator==(const BinSummary&) const = default;
};

/// A run of memory that is wholly free or wholly in use. It is unrelated to a tensor's chunks.
struct MemoryChunk {
  std::uint64_t address = 0;
  std::int64_t size = 0;
  /// Means nothing for a free chunk.
  std::int64_t requested_size = 0;
  /// -1 while in use.
  std::int32_t bin = 0;
  bool in_use = false;
  /// Only TensorFlow fills these four.
  std::string op_name;
  std::uint64_t freed_at_count = 0;
  std::uint64_t action_count = 0;
  std::uint64_t step_id = 0;
  bool operator==(const MemoryChunk&) const = default;
};

/// The bytes in use after one allocation or release.
struct MemorySample {
  std::uint64_t action_count = 0;
  std::int64_t size = 0;
  bool operator==(const MemorySample&) const = default;
};

/// Sizes are those of the chunks handed out, which may exceed the requests.
struct AllocatorStats {
  std::int64_t num_allocs = 0;
  std::int64_t bytes_in_use = 0;
  std::int64_t peak_bytes_in_use = 0;
  std::int64_t largest_alloc_size = 0;
  /// The share of the free bytes that lies outside the largest free chunk. With none free, ours is 0, TensorFlow's NaN.
  float fragmentation_metric = 0;
  bool operator==(const AllocatorStats&) const = default;
};

struct MemoryDump {
  std::string allocator_name;
  /// All 21, in order.
  std::vector<BinSummary> bins;
  /// By ascending address.
  std::vector<MemoryChunk> chunks;
  /// Only TensorFlow fills this.
  std::vector<MemorySample> samples;
  AllocatorStats stats;
  bool operator==(const MemoryDump&) const = default;
};

/// The memory in which this process encodes, decodes and caches the chunks of all its stores. Thread-safe.
[[nodiscard]] MemoryDump dump_chunk_memory();

}  // namespace tstore
