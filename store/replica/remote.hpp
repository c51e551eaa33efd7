// A remote as of one reading of its HEAD.
#pragma once

#include <tstore/remote.hpp>

#include "mmap/base/fork.hpp"
#include "store/generations/generation_reader.hpp"
#include "store/replica/disk_cache.hpp"
#include "store/replica/head.hpp"
#include "store/replica/manifest.hpp"
#include "store/replica/requests.hpp"

namespace tstore {

/// Thread-safe, and survives fork.
class Remote {
 public:
  /// Takes the cache and check_interrupt from `options`.
  Remote(std::shared_ptr<ObjectStore> objects, const OpenOptions& options);

  [[nodiscard]] bool exists() const { return head_version_.has_value(); }
  /// Throws NotFound if nothing has been pushed.
  void check_exists() const;
  /// Throws NotFound.
  [[nodiscard]] const PushedVersion& tagged(std::string_view tag) const;
  /// Throws Corrupt, or Expired.
  [[nodiscard]] Manifest manifest(const PushedVersion& version) const {
    return manifest(version, fetch({&version.manifest, 1}));
  }
  /// The same from the first of `fetched`.
  [[nodiscard]] static Manifest manifest(const PushedVersion& version, const Payloads& fetched);

  /// Neighbours are fetched with one request. Throws Expired if one is missing after a gc.
  [[nodiscard]] Payloads fetch(std::span<const Extent> extents) const;
  /// The same in two steps: `into` is filled once `requests` have finished, and must outlive them.
  /// A run of neighbours is split to use more connections, but into no parts below `least_split_bytes`.
  void start_fetching(std::span<const Extent> extents, std::uint64_t least_split_bytes, Payloads& into,
                      Requests& requests) const;

  /// Throws Unsupported unless the service refuses a write whose condition fails.
  void check_conditions() const;
  /// Returns false if HEAD has changed since it was read. `next` has a new token.
  [[nodiscard]] bool replace_head(const Head& next) const;
  /// Whether gc has run since.
  [[nodiscard]] bool has_new_epoch() const;

  [[nodiscard]] Requests requests() const { return {objects->concurrency(), check_interrupt}; }
  /// Runs one so that it can be interrupted.
  void request(Requests::Task task) const;
  void count(std::uint64_t bytes) const;
  [[nodiscard]] Traffic traffic() const { return {bytes_, requests_}; }

  const std::shared_ptr<ObjectStore> objects;
  const std::function<void()> check_interrupt;
  Head head;

 private:
  /// Some extents of one pack, by their places in the caller's list.
  struct Range {
    Extent whole;
    std::vector<std::pair<std::size_t, Extent>> parts;
  };
  [[nodiscard]] std::vector<Range> merge_ranges(std::vector<std::pair<std::size_t, Extent>> wanted,
                                                std::uint64_t least_split_bytes) const;
  void fetch_range(const Range& range, MutableBytes memory, Payloads& into, const std::stop_token& stop) const;
  [[nodiscard]] std::optional<Head> head_now(const std::stop_token& stop) const;

  std::optional<std::string> head_version_;
  std::unique_ptr<DiskCache> cache_;
  mutable std::atomic<std::uint64_t> bytes_ = 0;
  mutable std::atomic<std::uint64_t> requests_ = 0;
};

}  // namespace tstore
