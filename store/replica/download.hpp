// Fetching chunks into a draft, some batches while an earlier one is written.
#pragma once

#include <chrono>
#include <deque>

#include "store/commit/draft.hpp"
#include "store/replica/remote.hpp"

namespace tstore {

class Download {
 public:
  /// `on_bytes` gets the size of what has been written.
  Download(Draft& draft, const Remote& remote, FunctionRef<void(std::uint64_t)> on_bytes)
      : draft_(draft), remote_(remote), on_bytes_(on_bytes) {}

  /// Both throw Corrupt if a chunk is missing or damaged.
  void add(const ManifestEntry& entry, Id tensor, const MapEntry& chunk);
  void finish();

  /// Of all that was added. A small chunk counts for more, since the draft needs memory for each.
  std::uint64_t bytes = 0;

 private:
  static constexpr std::uint64_t least_window_bytes = 48 << 20;
  static constexpr std::uint64_t max_window_bytes = 128 << 20;

  struct Group {
    const ManifestEntry* entry;
    Id tensor;
    std::vector<std::string> keys;
  };
  struct Batch {
    explicit Batch(const Remote& remote) : requests(remote.requests()) {}
    std::vector<Group> groups;
    std::vector<Extent> extents;
    std::uint64_t bytes = 0;
    std::chrono::steady_clock::time_point start;
    Payloads payloads;
    Requests requests;
  };

  void advance();
  void write_oldest();
  void write_chunks(const Group& group, std::span<const Bytes> payloads);
  void write_runs(const Group& group, std::span<const Bytes> payloads);

  Draft& draft_;
  const Remote& remote_;
  FunctionRef<void(std::uint64_t)> on_bytes_;
  std::unique_ptr<Batch> filling_ = std::make_unique<Batch>(remote_);
  std::deque<std::unique_ptr<Batch>> arriving_;
  std::uint64_t arriving_bytes_ = 0;
  std::uint64_t window_bytes_ = least_window_bytes;
  /// What would keep a fast network busy, judged by the quickest large batch so far.
  std::uint64_t enough_bytes_ = max_window_bytes;
};

}  // namespace tstore
