// What a store knows of one remote, kept in a file of the store's folder.
#pragma once

#include "store/replica/head.hpp"
#include "store/runtime/connection.hpp"
#include "store/schema/descriptor.hpp"

namespace tstore {

/// Which of the store's tensors a version at the remote has.
struct Link {
  /// The remote's entry equals this tensor as of this generation. 0 stands for a commit that is yet to be made.
  struct Source {
    Id tensor = 0;
    Generation generation = 0;
  };
  /// Whether no commit has changed the tensor since.
  [[nodiscard]] bool has_unchanged(const Descriptor& tensor) const;

  Extent manifest;
  /// The last generation that was pushed or pulled.
  Generation generation = 0;
  std::uint64_t attrs_checksum = 0;
  std::map<std::string, Source, std::less<>> sources;
};

struct Knowledge {
  struct Tag {
    Generation generation = 0;
    Extent manifest;
    /// What of it the remote has.
    std::string prefix;
  };
  std::optional<Link> link;
  std::map<std::string, Tag> tags;
  /// HEAD's, at the last push or pull.
  std::uint64_t last_number = 0;
};

/// The file and the remote, or the file and the index, cannot change together. So a change is first proposed here under
/// a token, and counts from when HEAD or the log has that token.
class Ledger {
 public:
  /// Has the store's turn to push or pull until it is destroyed. Throws Busy, or ReadOnly.
  explicit Ledger(Connection& connection);

  /// A missing or damaged file knows nothing. Nor does one from before the store or the remote went back in time.
  void load(const Head& head);
  void propose(const Knowledge& next, std::uint64_t token);
  /// `made` is the commit that the proposal waited for, if any.
  void confirm(Generation made = 0);
  /// The log's message for a commit that confirms a proposal.
  [[nodiscard]] static std::string message_for(std::uint64_t token);

  Knowledge known;
  /// Whether generations still mean what they did. Without `sync`, a reboot can undo some, which are then made again,
  /// and the log may no longer reach back far enough to tell.
  bool is_certain = true;

 private:
  void read_file();
  void settle_proposal(const Head& head);
  void save() const;
  void accept(Generation made);

  Connection& connection_;
  File turn_;
  Path path_;
  std::optional<Knowledge> proposed_;
  std::uint64_t token_ = 0;
};

}  // namespace tstore
