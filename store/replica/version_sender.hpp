// Sending generations as versions, each of which shares chunks with one that the remote has.
#pragma once

#include "store/replica/ledger.hpp"
#include "store/replica/remote_version.hpp"
#include "store/replica/uploader.hpp"

namespace tstore {

class VersionSender {
 public:
  struct Sent {
    std::unique_ptr<RemoteVersion> version;
    Link link;
  };
  /// `head` is the next HEAD, which numbers the versions. Without `reuses`, they share nothing with earlier pushes.
  VersionSender(Connection& connection, const Remote& remote, const Ledger& ledger, const PushOptions& options,
                Head& head, bool reuses)
      : connection_(connection),
        remote_(remote),
        ledger_(ledger),
        options_(options),
        head_(head),
        reuses_(reuses),
        uploader_(remote) {}

  /// Counts a generation in the progress. Throws Unsupported if it cannot be sent.
  void expect(Generation generation, bool is_tag);
  /// What is outside the prefix comes from `rest`. The result lasts until the next call.
  const Sent& send(Generation generation, bool is_tag, const PushedVersion* rest);
  void report_done() const;

 private:
  /// Both parts of each. A tag that was made without some elements goes without those tensors.
  [[nodiscard]] std::vector<DescriptorPointer> tensors_at(Generation generation, bool is_tag) const;
  /// The last one sent, unless that is older than what an earlier push left.
  const Sent* base_for(Generation generation);
  PushedVersion send_manifest(const Manifest& manifest);

  Connection& connection_;
  const Remote& remote_;
  const Ledger& ledger_;
  const PushOptions& options_;
  Head& head_;
  const bool reuses_;
  Sent left_;
  Sent last_sent_;
  std::uint64_t done_ = 0;
  std::uint64_t total_ = 0;
  Uploader uploader_;
};

}  // namespace tstore
