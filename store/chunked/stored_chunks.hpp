// Finding a batch of chunks on disk or at a remote, and decoding them.
#pragma once

#include "store/chunked/chunk_record.hpp"
#include "store/generations/generation_reader.hpp"

namespace tstore {

/// It keeps the records mapped, so they stay readable even if a cleaner removes their segments. Threads may share it.
class StoredChunks {
 public:
  /// Borrows `format` and `keys`. If the records are not in memory, starts reading them all.
  StoredChunks(GenerationReader& reader, const ChunkFormat& format, std::span<const std::string> keys);

  /// Empty for a chunk that was never written.
  [[nodiscard]] const index::Address& address(std::size_t i) const { return addresses_[i]; }
  /// The elements of a chunk that a draft has in memory, or that need not be fetched again, or null. Its address then
  /// means nothing.
  [[nodiscard]] const std::byte* in_memory(std::size_t i) const { return in_memory_.empty() ? nullptr : in_memory_[i]; }
  /// Whether the tensor's tail lies in it. Its record then lacks those rows, which only decoding gives.
  [[nodiscard]] bool has_tail(std::size_t i) const { return i == tail_place_; }
  /// The record of a written chunk, once it has passed its checksum. Throws as decode() does.
  [[nodiscard]] Bytes checked_record(std::size_t i) const;
  /// The same for its payload, which is all that a remote has.
  [[nodiscard]] Bytes payload(std::size_t i) const;
  /// Gives the fill value for a chunk that was never written. Throws Corrupt, naming the region and the file.
  void decode(std::size_t i, MutableBytes elements) const { decode_part(i, elements, elements); }
  /// May leave out what is not in `needed`, a run of whole elements inside `elements`.
  void decode_part(std::size_t i, MutableBytes elements, Bytes needed) const;

 private:
  void fetch(GenerationReader& reader);
  /// Returns whether every record is there.
  bool map_records();
  [[nodiscard]] Bytes read_record(const index::Address& address);
  void find_tail(GenerationReader& reader);
  void read_ahead_if_cold() const;
  void decode_record(std::size_t i, MutableBytes elements, Bytes needed) const;
  /// So that a transaction reads the values that its commit will store.
  void round_open_chunks();
  void naming_damage(std::size_t i, FunctionRef<void()> use) const;

  [[nodiscard]] Bytes record(std::size_t i) const;
  [[nodiscard]] Bytes find_payload(std::size_t i) const;

  /// Null for a remote.
  SharedStore* store_;
  const ChunkFormat& format_;
  std::span<const std::string> keys_;
  std::vector<index::Address> addresses_;
  std::vector<Bytes> records_;
  std::vector<const std::byte*> in_memory_;
  /// For each record, the mapping that it is in, or null for one that was read into `copies_`.
  std::vector<const Mapping*> homes_;
  std::vector<std::shared_ptr<const Mapping>> mappings_;
  std::vector<Scratch> copies_;
  std::optional<std::size_t> tail_place_;
  std::string tail_;
  Payloads fetched_;
  std::vector<ChunkCache::Elements> cached_;
  std::string remote_;
};

}  // namespace tstore
