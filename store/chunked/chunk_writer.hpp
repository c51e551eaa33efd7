// Encoding batches of chunks on the thread pool, and appending them to segments.
#pragma once

#include "store/chunked/chunk_record.hpp"
#include "store/chunked/segment_writer.hpp"
#include "store/runtime/connection.hpp"

namespace tstore {

class ChunkWriter {
 public:
  ChunkWriter(Connection& connection, SegmentWriter& segments, const ChunkFormat& format)
      : connection_(connection), segments_(segments), format_(format) {}

  /// How many chunks to give write() at once.
  [[nodiscard]] std::size_t batch_size() const;

  /// Gives the elements of the i-th chunk, in `scratch` or elsewhere. It is called from several threads at once. With
  /// no elements, nothing is written.
  using Produce = FunctionRef<Bytes(std::size_t i, MutableBytes scratch)>;
  /// Returns each chunk's address, which is empty if it holds only the fill value.
  [[nodiscard]] std::vector<index::Address> write(std::span<const std::string> keys, Produce produce);
  /// The same from payloads; see ChunkFormat::wrap. `sizes` are theirs, or more.
  [[nodiscard]] std::vector<index::Address> copy(std::span<const std::string> keys,
                                                 std::span<const std::uint32_t> sizes,
                                                 FunctionRef<Bytes(std::size_t i)> payload);

 private:
  /// What one task needs. It is kept from batch to batch, so the encoder keeps what it has learnt.
  struct Worker {
    std::unique_ptr<Encoder> encoder;
    Scratch elements;
    Scratch records;
    std::size_t record_capacity = 0;
  };
  void write_run(Worker& worker, std::span<const std::string> keys, std::size_t first,
                 std::span<index::Address> addresses, Produce produce);

  /// Appends records, whose addresses so far count from their start.
  void place(Bytes records, std::span<index::Address> addresses);

  Connection& connection_;
  SegmentWriter& segments_;
  const ChunkFormat& format_;
  std::vector<Worker> workers_;
};

}  // namespace tstore
