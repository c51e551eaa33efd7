// Sending the chunks of one generation's tensors that an earlier version at the remote lacks.
#pragma once

#include "store/chunked/chunk_record.hpp"
#include "store/replica/remote_version.hpp"
#include "store/replica/uploader.hpp"

namespace tstore {

class TensorSender {
 public:
  /// What the remote has of a tensor.
  struct Earlier {
    const RemoteVersion* version = nullptr;
    const ManifestEntry* entry = nullptr;
    /// If set, the entry is this very tensor as of that generation. Otherwise checksums tell which chunks are the same.
    std::optional<Generation> generation;
  };
  /// `on_bytes` gets the stored size of what has been dealt with.
  TensorSender(GenerationReader& reader, Uploader& uploader, FunctionRef<void(std::uint64_t)> on_bytes)
      : reader_(reader), on_bytes_(on_bytes), payloads_(uploader), maps_(uploader) {}

  /// Fills `entry`, which must stay in place, and is complete after finish().
  void send(const Descriptor& tensor, Earlier earlier, ManifestEntry& entry);
  void finish();

 private:
  struct Job {
    const Descriptor& tensor;
    const ChunkFormat& format;
    const Earlier& earlier;
    ManifestEntry& entry;
  };
  /// A chunk's payload: one that the remote has, one to send, or neither if it holds only the fill value.
  struct Outgoing {
    std::optional<Extent> there;
    std::optional<Bytes> bytes;
    std::uint64_t checksum = 0;
    Scratch memory;
  };
  void send_batch(const Job& job, std::span<const std::string> keys);
  /// Which chunks the tensor had, just so, at the earlier generation.
  [[nodiscard]] std::vector<bool> find_unchanged(const Job& job, std::span<const std::string> keys) const;
  void add_to_map(ManifestEntry& entry, const ManifestEntry* earlier, std::string_view place, const Extent& payload);
  void write_maps();

  struct UnwrittenMap {
    ManifestEntry* entry;
    const ManifestEntry* earlier;
    ChunkMap chunks;
  };
  GenerationReader& reader_;
  FunctionRef<void(std::uint64_t)> on_bytes_;
  Packer payloads_;
  Packer maps_;
  std::vector<UnwrittenMap> unwritten_;
  std::size_t unwritten_chunks_ = 0;
  std::vector<ManifestEntry*> entries_;
};

}  // namespace tstore
