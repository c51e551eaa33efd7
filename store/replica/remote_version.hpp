// One version at a remote: its manifest, and the maps that have been fetched.
#pragma once

#include <set>

#include "store/replica/remote.hpp"

namespace tstore {

/// Thread-safe, and survives fork.
class RemoteVersion {
 public:
  /// Borrows the remote.
  RemoteVersion(const Remote& remote, const PushedVersion& version, Manifest manifest);
  RemoteVersion(const Remote& remote, const PushedVersion& version);

  using MapPointer = std::shared_ptr<const ChunkMap>;
  /// Throws Corrupt.
  [[nodiscard]] MapPointer map(const ManifestEntry& entry, std::size_t n) const { return maps(entry, {&n, 1})[0]; }
  /// The payload of each chunk that was written. The keys may have any tensor's ID.
  [[nodiscard]] std::vector<std::optional<Extent>> find(const ManifestEntry& entry,
                                                        std::span<const std::string> keys) const;

  const Remote& remote;
  const PushedVersion version;
  const Manifest manifest;

 private:
  /// `arrived` has the manifest, and then any of HEAD's first maps.
  RemoteVersion(const Remote& remote, const PushedVersion& version, const Payloads& arrived);
  [[nodiscard]] std::vector<MapPointer> maps(const ManifestEntry& entry, std::span<const std::size_t> numbers) const;
  /// Adds the maps that follow in the same pack, which a scan, or a visit to many small tensors, wants next.
  void add_following(std::vector<Extent>& extents) const;

  struct Fetched {
    std::mutex mutex;
    std::map<Extent, MapPointer> maps;
    /// Those that have been found to fit their place.
    std::set<const MapReference*> checked;
    std::size_t chunks = 0;
  };
  PerProcess<Fetched> fetched_;
  std::set<Extent> all_maps_;
};

}  // namespace tstore
