// Gathering bytes into packs, and sending those while the next are filled.
#pragma once

#include "store/replica/remote.hpp"

namespace tstore {

class Uploader {
 public:
  explicit Uploader(const Remote& remote) : remote_(remote), requests_(remote.requests()) {}

  /// Skips a pack that an earlier try has sent in this epoch.
  void send(const PackId& pack, Scratch bytes, std::size_t size);
  /// Returns when all are stored.
  void finish() { requests_.wait(); }
  [[nodiscard]] std::uint64_t epoch() const { return remote_.head.epoch; }

 private:
  const Remote& remote_;
  std::optional<std::map<std::string, std::uint64_t>> sizes_there_;
  Requests requests_;
};

/// Fills one pack at a time.
class Packer {
 public:
  explicit Packer(Uploader& uploader) : uploader_(uploader) {}

  /// A pack has no name until it is sealed, so the result must then be settled.
  [[nodiscard]] Extent add(Bytes bytes, std::uint64_t checksum);
  void seal();
  /// Leaves alone an extent that has its pack's name.
  void settle(Extent& extent) const;

 private:
  Uploader& uploader_;
  std::vector<PackId> sealed_;
  Scratch bytes_;
  std::size_t used_ = 0;
  /// The size and checksum of each part so far.
  WireWriter contents_;
};

}  // namespace tstore
