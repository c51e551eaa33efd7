#include "store/replica/remote_check.hpp"

#include "index/key.hpp"
#include "store/chunked/chunk_record.hpp"
#include "store/replica/remote_version.hpp"

namespace tstore {
namespace {

class RemoteCheck {
 public:
  RemoteCheck(const Remote& remote, const ProgressCallback& progress) : remote_(remote), progress_(progress) {}

  void version(const PushedVersion& pushed, const std::optional<std::string>& tag) try {
    if (!seen_.insert(pushed.manifest).second) return;
    const RemoteVersion version(remote_, pushed);
    total_ = done;
    for (const auto& [name, entry] : version.manifest.entries) total_ += entry.tensor.stored_bytes;
    for (const auto& [name, entry] : version.manifest.entries) {
      for (std::size_t n = 0; n < entry.maps.size(); ++n) {
        if (seen_.insert(entry.maps[n].extent).second) add_map(version, entry, n, tag);
      }
    }
    check_batch(tag);
  } catch (const Corrupt& error) {
    damage.push_back({.cause = error.what(), .tag = tag});
  }

  std::vector<Damage> damage;
  std::uint64_t done = 0;

 private:
  void add_map(const RemoteVersion& version, const ManifestEntry& entry, std::size_t n,
               const std::optional<std::string>& tag) try {
    constexpr std::uint64_t batch_bytes = 128 << 20;
    constexpr std::size_t batch_chunks = 64 << 10;
    const auto map = version.map(entry, n);
    for (const MapEntry& chunk : *map) {
      chunks_.emplace_back(&entry.tensor, chunk.place);
      extents_.push_back(chunk.payload);
      bytes_ += chunk.payload.size;
      if (bytes_ >= batch_bytes || chunks_.size() >= batch_chunks) check_batch(tag);
    }
  } catch (const Corrupt& error) {
    damage.push_back(
        {entry.tensor.name, {Shape::filled(entry.tensor.shape.size(), 0), entry.tensor.shape}, error.what(), tag});
  }

  void check_batch(const std::optional<std::string>& tag) {
    const Payloads payloads = remote_.fetch(extents_);
    for (std::size_t i = 0; i < chunks_.size(); ++i) {
      if (payloads.bytes[i] || !reported_.insert(extents_[i]).second) continue;
      const ChunkFormat format(*chunks_[i].first);
      damage.push_back({format.tensor.name, format.region(format.coordinates(index::number_key(0) + chunks_[i].second)),
                        fmt::format("its bytes in '{}' are missing or fail their checksum", extents_[i].pack.name()),
                        tag});
    }
    chunks_.clear();
    extents_.clear();
    done += std::exchange(bytes_, 0);
    if (progress_ && done < total_) progress_(done, total_);
  }

  const Remote& remote_;
  const ProgressCallback& progress_;
  std::set<Extent> seen_;
  std::set<Extent> reported_;
  std::vector<std::pair<const Descriptor*, std::string>> chunks_;
  std::vector<Extent> extents_;
  std::uint64_t bytes_ = 0;
  std::uint64_t total_ = 0;
};

}  // namespace

std::vector<Damage> verify_remote(const Remote& remote, const ProgressCallback& progress) {
  RemoteCheck check(remote, progress);
  check.version(remote.head.newest, std::nullopt);
  for (const auto& [name, version] : remote.head.tags) check.version(version, name);
  if (progress) progress(check.done, check.done);
  return std::move(check.damage);
}

}  // namespace tstore
